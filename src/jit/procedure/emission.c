#include "jit/procedure/instructions.h"

enum { LARGEST_ACTIVATION = 1 << 23 };

int emitted_vector_bytes(Isa isa) {
    return encoder_for(isa) ? encoder_for(isa)->vector_bytes : 0;
}

int emitted_vector_registers(Isa isa) {
    return encoder_for(isa) ? encoder_for(isa)->registers[BANK_VECTOR] : 0;
}

/* A function may call another on the same activation, so each has its own part of that. */
static size_t emit_function(Selector *selector, const Command *loop, Writer *writer,
                            int32_t *size) {
    Allocation allocation = {.size = *size};
    builder_start(selector->builder, 0);
    selector->loop = loop;
    select_function(selector);
    selector->builder->body->is_open = false;
    prune(selector->builder);
    allocate_registers(selector->builder, selector->encoder, &allocation);
    size_t entry = writer_position(writer);
    write_function(selector->builder, selector->procedure, writer, &allocation);
    *size = allocation.size;
    return entry;
}

bool emit_procedure(Assembly *assembly, const Builder *builder, Arena *scratch,
                    ProcedureLayout *layout) {
    const Procedure *procedure = &builder->procedure;
    Builder own = {scratch, .escape = builder->escape};
    Selector selector = {&own,
                         builder->arena,
                         encoder_for(assembly->isa),
                         procedure,
                         .selected = BUILDER_NEW(&own, Selected, procedure->count),
                         BUILDER_NEW(&own, Flow, 1)};
    Writer writer = {assembly, false};
    int32_t size = offset_of_cell(procedure, &(Command){.id = procedure->count});
    layout->entry = emit_function(&selector, NULL, &writer, &size);
    EACH_COMMAND(loop, procedure) {
        if (is_driven(loop)) {
            plan_of(loop)->entry = emit_function(&selector, loop, &writer, &size);
        }
    }
    if (writer.out_of_memory) {
        error_no_memory(scratch->error);
        builder_abandon(builder);
    }
    layout->cell_count = ((size_t)size - offsetof(Activation, cells)) / sizeof(int64_t);
    return size < LARGEST_ACTIVATION && assembly->length < wholes_for(assembly->isa)->longest_code;
}
