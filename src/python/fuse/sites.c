/* The type of a site, and the module's functions for `fuse`. */
#include "python/fuse/actions.h"
#include "python/fuse/progress.h"

#include <math.h>

static PyObject *site_new(PyTypeObject *type, PyObject *arguments, PyObject *keywords) {
    (void)keywords;
    PyObject *owner = NULL;
    FuseSite *site =
        PyArg_ParseTuple(arguments, "O", &owner) ? (FuseSite *)type->tp_alloc(type, 0) : NULL;
    if (site) {
        site->owner = Py_NewRef(owner);
    }
    return (PyObject *)site;
}

/* A site is in no cycle: a variant leads only to the sites of later parts. */
static void site_dealloc(FuseSite *site) {
    PyTypeObject *type = Py_TYPE(site);
    Py_XDECREF(site->owner);
    Py_XDECREF(site->variants);
    type->tp_free(site);
    Py_DECREF(type);
}

static PyType_Spec site_spec = {
    .name = "arrexpr._core.Site",
    .basicsize = sizeof(FuseSite),
    .flags = Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE,
    .slots =
        (PyType_Slot[]){
            {Py_tp_new, (void *)site_new},
            {Py_tp_dealloc, (void *)site_dealloc},
            {Py_tp_methods,
             (PyMethodDef[]){{"run", AS_C_FUNCTION(region_run), METH_FASTCALL, NULL},
                             {"callee", site_callee, METH_O, NULL},
                             {"nest", site_run_nest, METH_NOARGS, NULL},
                             {"watch", AS_C_FUNCTION(site_watch_loop), METH_FASTCALL, NULL},
                             {0}}},
            {0, NULL},
        },
};

static PyObject *observe(PyObject *module, PyObject *observer) {
    (void)module;
    Progress *progress = progress_now();
    PyObject *former = progress->observer;
    progress->observer = observer == Py_None ? NULL : Py_NewRef(observer);
    return former ? former : Py_NewRef(Py_None);
}

static PyObject *fuse_every_size(PyObject *module, PyObject *flag) {
    core_of(module)->fuse_size_factor = flag == Py_True ? INFINITY : 1;
    Py_RETURN_NONE;
}

static PyMethodDef site_methods[] = {
    {"observe", observe, METH_O,
     "Has this thread's fused regions report to an object, or to None. Returns the one before."},
    {"fuse_every_size", fuse_every_size, METH_O,
     "For tests: whether regions are fused however small their work is."},
    {NULL, NULL, 0, NULL},
};

bool fuse_start(PyObject *module) {
    Core *core = core_of(module);
    core->fuse_size_factor = 1;
    core->call_name = PyUnicode_InternFromString("__call__");
    core->decorated_codes = core->call_name ? PyDict_New() : NULL;
    core->helper_codes = core->decorated_codes ? PyDict_New() : NULL;
    core->loop_watch_type =
        core->helper_codes ? PyType_FromModuleAndSpec(module, &loop_watch_spec, NULL) : NULL;
    PyObject *site_type =
        core->loop_watch_type ? PyType_FromModuleAndSpec(module, &site_spec, NULL) : NULL;
    bool added = site_type && PyModule_AddType(module, (PyTypeObject *)site_type) == 0 &&
                 PyModule_AddFunctions(module, site_methods) == 0 &&
                 PyModule_AddFunctions(module, action_methods) == 0 &&
                 PyModule_AddFunctions(module, callee_methods) == 0 &&
                 PyModule_AddFunctions(module, nest_methods) == 0;
    Py_XDECREF(site_type);
    return added;
}
