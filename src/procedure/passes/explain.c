/* Says how a loop runs. */
#include "procedure/passes/passes.h"

static bool is_strips(const Command *loop) {
    return plan_of(loop)->is_tiled;
}

bool is_explained(const Command *loop) {
    bool is = is_loop(loop) && !is_strips(loop);
    for (const Command *each = loop; is && each; each = loop_around(each)) {
        is = !plan_of(each)->is_secondary;
    }
    return is;
}

static const Command *strips_of(const Command *loop) {
    const Command *around = loop_around(loop);
    while (around && !(is_strips(around) && plan_of(around)->position == plan_of(loop)->position &&
                       plan_of(around)->name == plan_of(loop)->name)) {
        around = loop_around(around);
    }
    return around;
}

static bool has_masks(const Command *loop) {
    return holds_verb(loop, 1 << VERB_ANY);
}

void explain_loop(const Command *loop, Text *text) {
    const LoopPlan *plan = plan_of(loop);
    const Command *strips = strips_of(loop);
    size_t start = text->length;
    const char *words[] = {plan->is_moved ? "moved innermost" : NULL, strips ? "tiled" : NULL,
                           is_driven(loop) || (strips && is_driven(strips)) ? "threaded" : NULL};
    for (int at = 0; at < COUNT_OF(words); at++) {
        if (words[at]) {
            text_append(text, "%s%s", text->length > start ? ", " : "", words[at]);
        }
    }
    if (plan->lanes) {
        text_append(text, "%sin %d lanes%s", text->length > start ? ", " : "",
                    plan->lanes * plan->copies, has_masks(loop) ? " under a mask" : "");
    }
    if (plan->obstacle) {
        text_append(text, "in order%s, since %s",
                    plan->skews ? " but skewed and tiled across steps" : "", plan->obstacle);
    } else if (text->length == start) {
        text_append(text, "in order, though its turns are independent");
    }
}
