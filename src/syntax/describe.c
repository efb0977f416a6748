/* What an error looks like to the user: the line with a caret, and the likely spelling. */
#include "syntax/syntax.h"

#include "base/numbers.h"
#include "syntax/unicode.h"

#include <string.h>

enum { CONTEXT_CHARACTERS = 60, LONGEST_SUGGESTION = 64 };

/* A message that filled its buffer may end in part of a character. */
static int whole_characters(const char *text) {
    int length = 0;
    while (text[length] && utf8_decode(text + length).size) {
        length += utf8_decode(text + length).size;
    }
    return length;
}

/* A zero byte also starts a line: it parts the several texts of a C kernel. */
static bool is_line_edge(char byte) {
    return byte == '\0' || is_line_break(byte);
}

static bool starts_line(const char *source, int32_t position) {
    return position == 0 || is_line_edge(source[position - 1]);
}

static int32_t context_start(const char *source, int32_t position) {
    for (int seen = 0; seen < CONTEXT_CHARACTERS && !starts_line(source, position);) {
        seen += !is_continuation_byte(source[--position]);
    }
    return position;
}

/* Appends one character so that its width is known, and steps over it. Returns that width. */
static int append_character(Text *text, const char *source, int32_t *position) {
    const char *bytes = source + *position;
    Character character = utf8_decode(bytes);
    *position += character.size ? character.size : 1;
    if (character.size == 0) {
        text_append(text, "?");
        return 1;
    }
    if (character.code < ' ' || (character.code >= LAST_ASCII && character.code < 0xa0)) {
        text_append(text, " ");
        return 1;
    }
    text_append(text, "%.*s", character.size, bytes);
    return character_width(character.code);
}

static void append_line(Text *text, const char *source, int32_t caret) {
    int32_t position = context_start(source, caret);
    const char *cut = starts_line(source, position) ? "" : "...";
    int column = (int)strlen(cut);
    text_append(text, "\n    %s", cut);
    while (position < caret && (source[position] == ' ' || source[position] == '\t')) {
        position++;
    }
    while (position < caret) {
        column += append_character(text, source, &position);
    }
    for (int seen = 0; seen < CONTEXT_CHARACTERS && !is_line_edge(source[position]); seen++) {
        append_character(text, source, &position);
    }
    text_append(text, "%s\n    %*s^", is_line_edge(source[position]) ? "" : "...", column, "");
}

static int32_t line_number(const char *source, int32_t position) {
    int32_t line = 1;
    for (position--; position >= 0 && source[position]; position--) {
        line +=
            source[position] == '\n' || (source[position] == '\r' && source[position + 1] != '\n');
    }
    return line;
}

void error_describe(const Error *error, Text *text) {
    text_append(text, "%.*s", whole_characters(error->message), error->message);
    if (!error->text || error->position == NO_POSITION) {
        return;
    }
    int32_t line = line_number(error->text, error->position);
    if (line > 1) {
        text_append(text, " (line %d)", line);
    }
    append_line(text, error->text, error->position);
}

/* An edit, or a swap of neighbours, costs more than a change of case. */
enum { CASE_COST = 1, EDIT_COST = 4 };

static int replacement_cost(char a, char b) {
    if (a == b) {
        return 0;
    }
    return lower_case(a) == lower_case(b) ? CASE_COST : EDIT_COST;
}

static int edit_distance(const char *a, int a_length, const char *b, int b_length) {
    int rows[3][LONGEST_SUGGESTION + 1] = {0};
    for (int column = 0; column <= b_length; column++) {
        rows[0][column] = column * EDIT_COST;
    }
    for (int row = 1; row <= a_length; row++) {
        int *costs = rows[row % 3];
        const int *above = rows[(row + 2) % 3];
        const int *two_above = rows[(row + 1) % 3];
        costs[0] = row * EDIT_COST;
        for (int column = 1; column <= b_length; column++) {
            ptrdiff_t cost = lesser(above[column], costs[column - 1]) + EDIT_COST;
            cost = lesser(cost, above[column - 1] + replacement_cost(a[row - 1], b[column - 1]));
            if (row > 1 && column > 1 && a[row - 1] == b[column - 2] &&
                a[row - 2] == b[column - 1]) {
                cost = lesser(cost, two_above[column - 2] + EDIT_COST);
            }
            costs[column] = (int)cost;
        }
    }
    return rows[a_length % 3][b_length];
}

void suggestion_offer(Suggestion *suggestion, const char *candidate) {
    int length = (int)strnlen(suggestion->name, LONGEST_SUGGESTION + 1);
    int candidate_length = (int)strnlen(candidate, LONGEST_SUGGESTION + 1);
    int longer = (int)greater(length, candidate_length);
    if (longer > LONGEST_SUGGESTION) {
        return;
    }
    /* One edit for every three characters: among very short names, any is near any other. */
    int allowed = (int)lesser(longer / 3, 3) * EDIT_COST + EDIT_COST - 1;
    int distance = edit_distance(suggestion->name, length, candidate, candidate_length);
    if (distance > 0 && distance <= allowed &&
        (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}
