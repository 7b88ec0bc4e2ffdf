/* PYTEST_CURRENT_TEST does not show skips. But when pytest sets it for a test's teardown, the
 * thread holds the GIL, and the local `reports` of runtestprotocol() has the results so far. */
#include "record/agent/stacks/module_symbols.h"
#include "record/probes/python/pytest.h"

#define MOST_CALLERS 24

#define API(X)                                                       \
    X(int, PyGILState_Check, (void))                                 \
    X(void *, PyEval_GetFrame, (void))                               \
    X(void *, PyObject_GetAttrString, (void *, const char *))        \
    X(void *, PyMapping_GetItemString, (void *, const char *))       \
    X(void *, PySequence_GetItem, (void *, ssize_t))                 \
    X(int, PyUnicode_CompareWithASCIIString, (void *, const char *)) \
    X(int, PyObject_IsTrue, (void *))                                \
    X(void, PyErr_Clear, (void))                                     \
    X(void, Py_IncRef, (void *))                                     \
    X(void, Py_DecRef, (void *))

static struct {
#define DECLARE(result, name, parameters) result(*name) parameters;
    API(DECLARE)
#undef DECLARE
    bool is_whole;
} api;

void pytest_meet_interpreter(const struct module *module)
{
    bool is_whole = true;
#define FIND(result, name, parameters)                       \
    api.name = (void *)module_symbol(module, #name).address; \
    is_whole &= api.name != NULL;
    API(FIND)
#undef FIND
    api.is_whole = is_whole;
}

/* Drops the reference to `object`, which may be NULL, clears any exception, and returns `part`. */
static void *swap(void *object, void *part)
{
    api.Py_DecRef(object);
    api.PyErr_Clear();
    return part;
}

static void *attribute(void *object, const char *name)
{
    return object ? swap(object, api.PyObject_GetAttrString(object, name)) : NULL;
}

static bool is_protocol(void *frame)
{
    api.Py_IncRef(frame);
    void *name = attribute(attribute(frame, "f_code"), "co_name");
    bool is = name && api.PyUnicode_CompareWithASCIIString(name, "runtestprotocol") == 0;
    swap(name, NULL);
    return is;
}

bool pytest_was_skipped(void)
{
    void *at = api.is_whole && api.PyGILState_Check() ? api.PyEval_GetFrame() : NULL;
    if (!at)
        return false;
    api.Py_IncRef(at);
    for (int i = 0; at && !is_protocol(at); i++)
        at = i < MOST_CALLERS ? attribute(at, "f_back") : swap(at, NULL);
    at = attribute(at, "f_locals");
    at = at ? swap(at, api.PyMapping_GetItemString(at, "reports")) : NULL;
    at = at ? swap(at, api.PySequence_GetItem(at, -1)) : NULL;
    at = attribute(at, "skipped");
    bool was_skipped = at && api.PyObject_IsTrue(at) == 1;
    swap(at, NULL);
    return was_skipped;
}
