#!/usr/bin/env bash
# check.sh WAY SOURCE BUILD [ARGUMENT...]: builds project/ as an outside user of shardgen would.
set -euo pipefail
way=$1 source=$2 build=$3
shift 3
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
cp -r "$source/tests/install/project" "my project"
cd "my project"
CMAKE_BUILD_PARALLEL_LEVEL=$(nproc)
export CMAKE_BUILD_PARALLEL_LEVEL

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# expect OUTPUT: builds with `make_it`, and runs the program.
expect() {
    make_it | tee log
    [[ $($program) == "$1" ]] || fail "the program printed '$($program)', not '$1'"
}

# Waits until the clock is past every file that the last build wrote.
tick() {
    touch before
    until [[ after -nt before ]]; do sleep 0.01 && touch after; done
}

follows_the_plan() {
    expect "6 1"
    tick && sed -i 's/tp: 2/tp: 3/' plan.yaml
    expect "4 2"
    tick && sed -i 's/\[12\]/[21]/' model.yaml
    expect "7 2"
}

# The name of the lock is one that Make and Ninja cannot spell.
keeps_the_lock() {
    cmake -B out -DLOCK='locks/a #1.lock'
    ! make_it >log 2>&1 || fail "a build without its lock passed"
    cmake --build out --target shardgen_locks
    expect "7 2"
    expect "7 2"
    ! grep Planning log || fail "a lock makes every build plan again"
    cp locks/* accepted
    tick && sed -i 's/tp: 3/tp: 7/' plan.yaml
    for _ in once again; do
        ! make_it >log 2>&1 || fail "a build with a stale lock passed"
        grep -q 'tp=7 (7 ranks)' log || fail "the change is not shown"
    done
    cmp locks/* accepted || fail "a build changed the lock"
    cmake --build out --target shardgen_locks
    expect "3 6"
    tick && cp accepted locks/*
    ! make_it >log 2>&1 || fail "a lock that went back passed"
}

plans_at_start_up() {
    [[ $($1) == 1 ]] || fail "$1 printed '$($1)'"
}

make_it() {
    cmake --build out
}
program=out/main

install_shardgen() {
    cmake --install "$build" --prefix ../staged
    mv ../staged ../prefix # nothing may depend on where it was installed
}

commit_shardgen() {
    mkdir ../repository
    cp -r "$source"/{CMakeLists.txt,generator,runtime,share,templates} ../repository
    git -C ../repository init -q -b main
    git -C ../repository add .
    git -C ../repository -c user.name=test -c user.email=test@example.org commit -q -m Snapshot
}

case $way in
find_package)
    install_shardgen
    cmake -B out -DCMAKE_PREFIX_PATH="$scratch/prefix" "$@"
    follows_the_plan
    plans_at_start_up out/start_up
    expect "7 2"
    ! grep -E 'Planning|Building' log || fail "a build with nothing to do did something"
    tick && touch ../prefix/bin/shardgen
    expect "7 2"
    grep -q Planning log || fail "a new generator did not plan again"
    ! grep Building log || fail "unchanged tables were compiled again"
    for file in outside.c outside.h; do
        rm out/shardgen_plans/tables/$file
        expect "7 2"
    done
    tick && touch CMakeLists.txt && sed -i 's/\[21\]/[24]/' model.yaml
    expect "8 2"
    odd='lr=1: [a] #2 $x.yaml'
    tick && mv model.yaml "$odd" && sed -i "s/model.yaml/'$odd'/" plan.yaml
    expect "8 2"
    tick && sed -i 's/\[24\]/[21]/' "$odd"
    expect "7 2"
    expect "7 2"
    ! grep Planning log || fail "an odd name makes every build plan again"
    tick && sed -i '/^include/d' plan.yaml && cat "$odd" >>plan.yaml && rm "$odd"
    expect "7 2"
    keeps_the_lock
    ;;
fetch_content)
    commit_shardgen
    cmake -B out -G Ninja -DSHARDGEN_URL="file://$scratch/repository" "$@"
    follows_the_plan
    plans_at_start_up out/start_up
    ;;
cross)
    commit_shardgen
    configure=(cmake -B out -G Ninja -DSHARDGEN_URL="file://$scratch/repository" -DCMAKE_SYSTEM_NAME=Linux "$@")
    ! "${configure[@]}" 2>log || fail "a cross build without a generator was accepted"
    grep -q SHARDGEN_EXECUTABLE log || fail "the error does not name the remedy"
    "${configure[@]}" -DSHARDGEN_EXECUTABLE="$build/shardgen"
    follows_the_plan
    [[ ! -e out/_deps/shardgen-build/generator ]] || fail "the generator was built for the target"
    ;;
makefile)
    install_shardgen
    PKG_CONFIG_PATH=$(dirname "$(find "$scratch/prefix" -name shardgen.pc)")
    export PKG_CONFIG_PATH
    make_it() { make main start_up; }
    program=./main
    follows_the_plan
    plans_at_start_up ./start_up
    ;;
other_mpi)
    install_shardgen
    printf '#define MPICH_VERSION "4"\ntypedef int MPI_Comm;\n' >mpi.h
    grep -q MPICH_VERSION <(mpicc -E -dM -xc - <<<'#include <mpi.h>') && sed -i s/MPICH_VERSION/OPEN_MPI/ mpi.h
    printf '#include <shardgen/mpi.h>\nint main(void) { return !sg_mpi_create(0, 0); }\n' >main.c
    PKG_CONFIG_PATH=$(dirname "$(find "$scratch/prefix" -name shardgen.pc)")
    read -ra flags < <(PKG_CONFIG_PATH=$PKG_CONFIG_PATH pkg-config --cflags --libs shardgen-mpi)
    mpicc main.c "${flags[@]}"
    ! mpicc -I. main.c "${flags[@]}" 2>log || fail "code for another MPI was linked"
    grep -q sg_mpi_create_built_for_ log || fail "the error does not name the cause"
    ;;
packages)
    cpack --config "$build/CPackConfig.cmake" -B ../packages
    dpkg-deb --field ../packages/*.deb Depends | grep libyaml || fail "the .deb does not depend on libyaml"
    dpkg-deb --extract ../packages/*.deb ../deb
    mkdir ../tar && tar -xf ../packages/*.tar.gz -C ../tar --strip-components=1
    for prefix in ../deb/usr ../tar; do
        for file in man/man1/shardgen.1 bash-completion/completions/shardgen shardgen/shardgen.schema.json; do
            [[ -s $prefix/share/$file ]] || fail "$prefix lacks $file"
        done
        rm -rf out
        cmake -B out -G Ninja -DCMAKE_PREFIX_PATH="$PWD/$prefix"
        expect "6 1"
    done
    ;;
*) fail "no such way: $way" ;;
esac
