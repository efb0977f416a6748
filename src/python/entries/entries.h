/* The front ends that are functions of the module. Each has its docstring beside it. */
#pragma once

#include "python/call/request.h"

/* evaluate.c */

Entry evaluate_entry;
extern const char evaluate_doc[];

/* The cached source for a formula's text. */
Source *formula_source(Core *core, PyObject *text);

enum { EVALUATE_WHERE, EVALUATE_DTYPE, EVALUATE_SETTINGS };

/* Reads the options `order`, `casting`, `dtype` and `where` from a call's parameters. */
bool evaluate_read_options(Request *request, PyObject *const *values);

/* expression.c */

Entry compile_entry;
extern const char compile_doc[];
extern PyType_Spec expression_spec;
PyObject *expression_call(PyObject *object, const Arguments *arguments);

/* reduce.c */

Entry reduce_entry, scan_entry;
extern const char reduce_doc[], scan_doc[];

/* einsum.c */

Entry einsum_entry;
extern const char einsum_doc[];

/* loop.c */

Entry loop_entry;
extern const char loop_doc[];

/* trees.c */

PyObject *list_formula(PyObject *module, PyObject *text);
extern const char list_formula_doc[];

/* lookup.c */

Entry find_variables_entry;
extern const char find_variables_doc[];
