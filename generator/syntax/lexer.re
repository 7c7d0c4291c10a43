#include "syntax/lexer.h"

enum { TOKEN_SPACE = -1 };

// Moves `*cursor` past one token.
static int scan(const unsigned char **cursor) {
    const unsigned char *marker;
    /*!re2c
    re2c:define:YYCTYPE = "unsigned char";
    re2c:define:YYCURSOR = "(*cursor)";
    re2c:define:YYMARKER = marker;
    re2c:yyfill:enable = 0;
    re2c:encoding:utf8 = 1;

    // Letters of any script, but not the quotes, dashes and signs that word processors put in.
    letter = [a-zA-Z_\u00b5\u00c0-\u1fff\u3040-\ud7ff] \ [\u00d7\u00f7];
    word = letter | [0-9];
    digits = [0-9]+ ("_" [0-9]+)*;
    exponent = [eE] [+-]? digits;

    [\x00]                                     { --*cursor; return TOKEN_END; }
    [ \t\r\n]+ | "#" [^\r\n\x00]*              { return TOKEN_SPACE; }
    "\\" [\r\n]                                { return TOKEN_SPACE; }
    letter word* ("." word+)*                  { return TOKEN_NAME; }
    "`" [^`~\x00-\x1f\x7f]+ "`"                { return TOKEN_NAME; }
    digits | '0x' [0-9a-fA-F]+                 { return TOKEN_INTEGER; }
    (digits "." digits? | "." digits) exponent? | digits exponent { return TOKEN_REAL; }
    digits letter word*                        { return TOKEN_OTHER; }
    ["] [^"\x00]* ["] | ['] [^'\x00]* [']      { return TOKEN_STRING; }
    "**"                                       { return TOKEN_POWER; }
    "//"                                       { return TOKEN_FLOOR_DIVIDE; }
    [-+*/@=,()[\]]                             { return (*cursor)[-1]; }
    [-+*/<>=!] "=" | [^]                       { return TOKEN_OTHER; }
    *                                          { return TOKEN_OTHER; }
    */
}

Source source_after(Source source, const char *text, const char *end) {
    for (const char *at = text; at < end && source.line; at++) {
        if (*at == '\n' || (*at == '\r' && at[1] != '\n')) {
            source.line++;
            source.column = 1;
        } else {
            source.column += (*at & 0xc0) != 0x80;
        }
    }
    return source;
}

Token lexer_next(Lexer *lexer) {
    Source after_last = lexer->source;
    for (;;) {
        const unsigned char *cursor = (const unsigned char *)lexer->at;
        Token token = {.kind = scan(&cursor), .text = lexer->at, .source = lexer->source};
        lexer->at = (const char *)cursor;
        lexer->source = source_after(token.source, token.text, lexer->at);
        token.length = (size_t)(lexer->at - token.text);
        if (token.kind == TOKEN_END)
            token.source = after_last;
        if (token.kind != TOKEN_SPACE)
            return token;
    }
}
