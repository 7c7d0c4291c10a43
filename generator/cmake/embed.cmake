# cmake -DINPUT=file -DOUTPUT=file.c -DSYMBOL=name -P embed.cmake
# Defines the file's bytes as a C string. They are listed one by one, as C11 limits a literal's length.
file(READ ${INPUT} bytes HEX)
string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${bytes}")
file(WRITE ${OUTPUT} "const char ${SYMBOL}[] = {${bytes}0};\n")
