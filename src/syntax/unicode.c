#include "syntax/unicode.h"

#include "base/numbers.h"

typedef struct {
    uint32_t first, last;
} Range;

/* The first code that needs each number of bytes. */
static const uint32_t FIRST_CODE[MAX_UTF8_BYTES + 1] = {0, 0, 0x80, 0x800, 0x10000};

static bool is_encodable(uint32_t code) {
    return code <= 0x10ffff && (code < 0xd800 || code > 0xdfff);
}

static bool is_among(uint32_t code, const Range *ranges, int count) {
    for (int index = 0; index < count; index++) {
        if (code >= ranges[index].first && code <= ranges[index].last) {
            return true;
        }
    }
    return false;
}

Character utf8_decode(const char *text) {
    uint32_t lead = (unsigned char)text[0];
    if (lead <= LAST_ASCII) {
        return (Character){lead, 1};
    }
    int size = __builtin_clz(~(lead << 24));
    if (size < 2 || size > MAX_UTF8_BYTES) {
        return (Character){0};
    }
    uint32_t code = lead & (0x7fU >> size);
    for (int index = 1; index < size; index++) {
        if (!is_continuation_byte(text[index])) {
            return (Character){0};
        }
        code = code << 6 | ((unsigned char)text[index] & 0x3fU);
    }
    return code >= FIRST_CODE[size] && is_encodable(code) ? (Character){code, size}
                                                          : (Character){0};
}

int utf8_encode(uint32_t code, char *bytes) {
    if (!is_encodable(code)) {
        return 0;
    }
    int size = MAX_UTF8_BYTES;
    while (code < FIRST_CODE[size]) {
        size--;
    }
    for (int index = size - 1; index > 0; index--, code >>= 6) {
        bytes[index] = (char)(0x80 | (code & 0x3f));
    }
    bytes[0] = (char)(size == 1 ? code : code | 0xff00U >> size);
    return size;
}

int character_width(uint32_t code) {
    static const Range COMBINING[] = {
        {0x300, 0x36f},   {0x1ab0, 0x1aff}, {0x1dc0, 0x1dff}, {0x200b, 0x200f}, {0x2060, 0x2064},
        {0x20d0, 0x20ff}, {0x3099, 0x309a}, {0xfe00, 0xfe0f}, {0xfe20, 0xfe2f}, {0xfeff, 0xfeff}};
    static const Range WIDE[] = {{0x1100, 0x115f}, {0x2e80, 0xa4cf},   {0xac00, 0xd7a3},
                                 {0xf900, 0xfaff}, {0xfe30, 0xfe6f},   {0xff01, 0xff60},
                                 {0xffe0, 0xffe6}, {0x1f300, 0x1faff}, {0x20000, 0x3fffd}};
    if (is_among(code, COMBINING, COUNT_OF(COMBINING))) {
        return 0;
    }
    return is_among(code, WIDE, COUNT_OF(WIDE)) ? 2 : 1;
}

bool character_is_space(uint32_t code) {
    static const Range SPACES[] = {{' ', ' '},       {'\t', '\t'},     {'\v', '\f'},
                                   {0xa0, 0xa0},     {0x2000, 0x200a}, {0x202f, 0x202f},
                                   {0x205f, 0x205f}, {0x3000, 0x3000}, {0xfeff, 0xfeff}};
    return is_among(code, SPACES, COUNT_OF(SPACES));
}
