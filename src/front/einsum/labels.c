#include "front/einsum/labels.h"

#include "base/numbers.h"
#include "syntax/unicode.h"

#include <stdio.h>
#include <string.h>

/* A symbol is a letter's code, or DOTS + k for the k-th of an ellipsis's axes from its end. */
enum { DOTS = 128, SYMBOL_COUNT = DOTS + MAX_RANK, NO_ELLIPSIS = -1, THE_RESULT = -1 };

typedef struct {
    int count;
    int ellipsis; /* how many letters come before it, or NO_ELLIPSIS */
    char letters[MAX_RANK];
} LabelList;

typedef struct {
    Graph *graph;
    const char *next;
    int dotted_rank; /* the most axes that any ellipsis stands for */
    struct {
        int32_t uses, setter; /* the first operand in which its extent is not 1 */
        ptrdiff_t extent;
        bool is_numbered;
        int label;
    } symbols[SYMBOL_COUNT];
} Reader;

typedef struct {
    char text[32];
} Phrase;

static Phrase owner_name(int32_t operand) {
    Phrase phrase = {"the output"};
    if (operand != THE_RESULT) {
        (void)snprintf(phrase.text, sizeof phrase.text, "operand %d", operand);
    }
    return phrase;
}

static Phrase symbol_name(int symbol) {
    Phrase phrase;
    (void)(symbol < DOTS
               ? snprintf(phrase.text, sizeof phrase.text, "label '%c'", symbol)
               : snprintf(phrase.text, sizeof phrase.text, "axis %d of '...'", DOTS - 1 - symbol));
    return phrase;
}

static const char *rule_for(uint32_t code) {
    enum {
        FIRST_DASH = 0x2010,
        LAST_DASH = 0x2015,
        ELLIPSIS = 0x2026,
        ARROW = 0x2192,
        MINUS = 0x2212
    };
    if (code == '.' || code == ELLIPSIS) {
        return "a term may have one ellipsis, '...'";
    }
    bool is_part_of_arrow = code == '-' || code == '>' || code == '=' || code == ARROW ||
                            code == MINUS || (code >= FIRST_DASH && code <= LAST_DASH);
    return is_part_of_arrow ? "one '->' comes before the output"
                            : "labels are the letters a to z and A to Z";
}

static bool refuse_character(Reader *reader, int32_t operand) {
    Character character = utf8_decode(reader->next);
    Phrase code = {""};
    if (character.code < ' ' || character.code >= LAST_ASCII) {
        (void)snprintf(code.text, sizeof code.text, " (U+%04X)", character.code);
    }
    return error_set(reader->graph->error, ERROR_VALUE,
                     "invalid '%.*s'%s in the einsum subscripts of %s: %s", character.size,
                     reader->next, code.text, owner_name(operand).text, rule_for(character.code));
}

static bool at_arrow(const Reader *reader) {
    return strncmp(reader->next, "->", 2) == 0;
}

static bool read_term(Reader *reader, int32_t operand, LabelList *term) {
    *term = (LabelList){.ellipsis = NO_ELLIPSIS};
    for (char next; (next = *reader->next); reader->next++) {
        if (operand != THE_RESULT && (next == ',' || at_arrow(reader))) {
            break;
        }
        if (strncmp(reader->next, "...", 3) == 0 && term->ellipsis == NO_ELLIPSIS) {
            term->ellipsis = term->count;
            reader->next += 2;
        } else if ((next | ' ') >= 'a' && (next | ' ') <= 'z') {
            if (term->count == MAX_RANK) {
                return error_set(reader->graph->error, ERROR_VALUE,
                                 "%s has more than %d einsum subscripts", owner_name(operand).text,
                                 MAX_RANK);
            }
            term->letters[term->count++] = next;
        } else if (character_is_space(utf8_decode(reader->next).code) || is_line_break(next)) {
            reader->next += utf8_decode(reader->next).size - 1;
        } else {
            return refuse_character(reader, operand);
        }
    }
    return true;
}

static void expand(const LabelList *term, int rank, int *symbols) {
    int dotted = rank - term->count, before = dotted ? term->ellipsis : rank;
    for (int axis = 0; axis < rank; axis++) {
        symbols[axis] = axis < before            ? term->letters[axis]
                        : axis < before + dotted ? DOTS + before + dotted - 1 - axis
                                                 : term->letters[axis - dotted];
    }
}

static bool note_extent(Reader *reader, int32_t operand, const Tensor *tensor, const int *symbols,
                        int axis) {
    ptrdiff_t extent = tensor->shape[axis];
    int symbol = symbols[axis];
    for (int earlier = 0; earlier < axis; earlier++) {
        if (symbols[earlier] == symbol && tensor->shape[earlier] != extent) {
            return error_set(reader->graph->error, ERROR_VALUE,
                             "%s takes a diagonal of operand %d, but its extents there are %td "
                             "and %td",
                             symbol_name(symbol).text, operand, tensor->shape[earlier], extent);
        }
    }
    if (reader->symbols[symbol].uses++ == 0 || reader->symbols[symbol].extent == 1) {
        reader->symbols[symbol].extent = extent;
        reader->symbols[symbol].setter = operand;
    }
    return extent == 1 || extent == reader->symbols[symbol].extent ||
           error_set(reader->graph->error, ERROR_VALUE,
                     "operands could not be broadcast together: %s has extent %td in operand %d "
                     "and %td in operand %d",
                     symbol_name(symbol).text, reader->symbols[symbol].extent,
                     reader->symbols[symbol].setter, extent, operand);
}

static bool read_operand(Reader *reader, int32_t operand, const Tensor *tensor, int *symbols) {
    LabelList term;
    if (!read_term(reader, operand, &term)) {
        return false;
    }
    if (term.count > tensor->rank || (term.count < tensor->rank && term.ellipsis == NO_ELLIPSIS)) {
        return error_set(reader->graph->error, ERROR_VALUE,
                         "operand %d has shape %s, but its einsum subscripts '%.*s' name %d ax%s%s",
                         operand, shape_string(reader->graph->arena, tensor->rank, tensor->shape),
                         term.count, term.letters, term.count, term.count == 1 ? "is" : "es",
                         term.count < tensor->rank ? "; '...' stands for the others" : "");
    }
    reader->dotted_rank = (int)greater(reader->dotted_rank, tensor->rank - term.count);
    expand(&term, tensor->rank, symbols);
    for (int axis = 0; axis < tensor->rank; axis++) {
        if (!note_extent(reader, operand, tensor, symbols, axis)) {
            return false;
        }
    }
    return true;
}

/* Without an arrow, it is the ellipsis and then the letters that appear once, in ASCII order. */
static bool read_result(Reader *reader, LabelList *term) {
    if (!at_arrow(reader)) {
        *term = (LabelList){.ellipsis = 0};
        for (int symbol = 0; symbol < DOTS; symbol++) {
            if (reader->symbols[symbol].uses == 1) {
                term->letters[term->count++] = (char)symbol;
            }
        }
        return true;
    }
    reader->next += 2;
    return read_term(reader, THE_RESULT, term) &&
           (reader->dotted_rank == 0 || term->ellipsis != NO_ELLIPSIS ||
            error_set(reader->graph->error, ERROR_VALUE,
                      "the einsum output needs a '...' for the axes that it stands for in the "
                      "operands"));
}

static bool number_label(Reader *reader, int symbol, Labels *labels) {
    Error *error = reader->graph->error;
    if (reader->symbols[symbol].uses == 0 || reader->symbols[symbol].is_numbered) {
        return error_set(error, ERROR_VALUE, "%s %s", symbol_name(symbol).text,
                         reader->symbols[symbol].uses
                             ? "appears twice in the einsum output"
                             : "is in the einsum output but in no operand");
    }
    if (labels->count == MAX_RANK) {
        return error_set(error, ERROR_VALUE, "einsum has more than %d labels", MAX_RANK);
    }
    reader->symbols[symbol].is_numbered = true;
    reader->symbols[symbol].label = labels->count;
    labels->extents[labels->count++] = reader->symbols[symbol].extent;
    return true;
}

static bool number_labels(Reader *reader, const LabelList *result, Labels *labels) {
    int symbols[2 * MAX_RANK];
    labels->count = 0;
    labels->result_rank = result->count + reader->dotted_rank;
    expand(result, labels->result_rank, symbols);
    for (int axis = 0; axis < labels->result_rank; axis++) {
        if (!number_label(reader, symbols[axis], labels)) {
            return false;
        }
    }
    for (int symbol = 0; symbol < DOTS; symbol++) {
        if (reader->symbols[symbol].uses && !reader->symbols[symbol].is_numbered &&
            !number_label(reader, symbol, labels)) {
            return false;
        }
    }
    return true;
}

static bool check_term_count(Graph *graph, const char *subscripts, int32_t count) {
    int32_t terms = 1;
    for (const char *at = subscripts; *at && strncmp(at, "->", 2) != 0; at++) {
        terms += *at == ',';
    }
    return terms == count ||
           error_set(graph->error, ERROR_VALUE,
                     "the einsum subscripts have %d term%s, but %d operand%s given%s", terms,
                     terms == 1 ? "" : "s", count, count == 1 ? " is" : "s are",
                     terms < count ? "; part terms with ','" : "");
}

bool einsum_read_labels(Graph *graph, const char *subscripts, int32_t count,
                        const Tensor *const *operands, Labels *labels) {
    Reader reader = {.graph = graph, .next = subscripts};
    labels->places = ARENA_NEW(graph->arena, int *, count);
    if (!labels->places || !check_term_count(graph, subscripts, count)) {
        return false;
    }
    for (int32_t operand = 0; operand < count; operand++) {
        reader.next += operand > 0; /* the comma */
        labels->places[operand] = ARENA_NEW(graph->arena, int, operands[operand]->rank + 1);
        if (!labels->places[operand] ||
            !read_operand(&reader, operand, operands[operand], labels->places[operand])) {
            return false;
        }
    }
    LabelList result;
    if (!read_result(&reader, &result) || !number_labels(&reader, &result, labels)) {
        return false;
    }
    for (int32_t operand = 0; operand < count; operand++) {
        for (int axis = 0; axis < operands[operand]->rank; axis++) {
            labels->places[operand][axis] = reader.symbols[labels->places[operand][axis]].label;
        }
    }
    return true;
}
