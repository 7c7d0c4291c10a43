CFLAGS += -Igenerated $(shell pkg-config --cflags shardgen-threads)
LDLIBS += $(shell pkg-config --libs shardgen-threads)
SHARDGEN ?= $(shell pkg-config --variable=shardgen shardgen)

main: main.o generated/outside.o
start_up: LDLIBS = $(shell pkg-config --libs shardgen-planner)
main.o: generated/outside.h

generated/outside.lock generated/outside.h generated/outside.c &: plan.yaml
	$(SHARDGEN) generate $< -o generated --depfile generated/outside.d

-include generated/outside.d
