#include "python/ordered/c_operations.h"

#include "base/memory.h"

static void lower(Builder *builder, Graph *graph, OrderedText text, const void *context) {
    COperation operation = *(const COperation *)context;
    text.syntax = &operation.call->kernel->syntax;
    operation.text = &text;
    lower_c_operation(builder, graph, &operation);
}

bool c_operation_compile(Prepared *prepared, Graph *graph, const CKernelCall *call, bool *written) {
    int32_t count = c_argument_count(call->kernel);
    bool *is_stride = ARENA_NEW(graph->arena, bool, call->kernel->syntax.symbols.count);
    COperation operation = {call,
                            NULL,
                            is_stride,
                            written,
                            ARENA_NEW(graph->arena, const Tensor *, count),
                            ARENA_NEW(graph->arena, int, count)};
    if (graph->error->kind || !c_find_strides(call->kernel, graph->arena, is_stride) ||
        !procedure_compile(prepared ? &prepared->runnable : NULL, graph,
                           (Machine){.runs_once = true}, lower, &operation)) {
        return false;
    }
    for (int32_t index = 0; prepared && index < count; index++) {
        const Tensor *array = operation.tensors[index];
        const ptrdiff_t *sizes =
            written[index]
                ? arena_copy(graph->lasting, (ptrdiff_t[]){array->shape[0], array->strides[0]}, 2,
                             sizeof *sizes)
                : NULL;
        if (sizes) {
            (void)LIST_PUSH(
                graph->lasting, prepared->written,
                (WrittenBuffer){array->buffer,
                                {operation.sources[index],
                                 .layout = {array->type, 1, sizes, .strides = sizes + 1}}});
        }
    }
    if (prepared) {
        prepared->text = call->kernel->syntax.text;
    }
    return !graph->error->kind;
}

bool c_operation_run(const Core *core, const Prepared *prepared, char *const *buffers,
                     const char *scalars) {
    GivenArray *arrays = memory_allocate((prepared->written.count + 1) * sizeof *arrays);
    for (int32_t at = 0; arrays && at < prepared->written.count; at++) {
        arrays[at] = prepared->written.items[at].array;
        arrays[at].data = buffers[prepared->written.items[at].buffer];
    }
    const int64_t inputs[] = {[C_INPUT_BUFFERS] = (intptr_t)buffers,
                              [C_INPUT_SCALARS] = (intptr_t)scalars};
    Invocation invocation = {&prepared->runnable, inputs, arrays,
                             .array_count = prepared->written.count};
    bool has_run = arrays ? procedure_invoke(core, &invocation, NULL) &&
                                (!invocation_fault(&invocation)->kind ||
                                 procedure_raise(core, &invocation, prepared->text))
                          : PyErr_NoMemory() != NULL;
    invocation_clear(&invocation);
    memory_free(arrays);
    return has_run;
}
