/* What the files of the extension dlpk._native share. It mirrors dlpk.h call for call, and
 * _native.pyi gives its signatures. The Python side has checked the arguments' types and ranges,
 * and lets one thread at a time use a loader or a writer.
 *
 * A handle is a capsule that frees its object with the last reference. A call holds a reference to
 * its arguments, so nothing is freed under a thread that waits. */
#ifndef DLPK_PYTHON_BINDING_H
#define DLPK_PYTHON_BINDING_H

/* The stable ABI of Python 3.10. It lacks the buffer protocol, so arrays come in as bytes. */
#define Py_LIMITED_API 0x030A0000
#define PY_SSIZE_T_CLEAN
/* The headers of 3.13 and later no longer choose these names, and under the plain ones every
 * earlier Python refuses a format with a #. */
#define PyArg_ParseTuple _PyArg_ParseTuple_SizeT
#define PyArg_ParseTupleAndKeywords _PyArg_ParseTupleAndKeywords_SizeT
#include <Python.h>

#include "dlpk.h"

/* Lets other Python threads run during a statement, which must touch no Python object. */
#define WITHOUT_GIL(statement)                                                                     \
    do {                                                                                           \
        PyThreadState *thread_state = PyEval_SaveThread();                                         \
        statement;                                                                                 \
        PyEval_RestoreThread(thread_state);                                                        \
    } while (0)

/* The same for a statement that asks the wait check. Signal handlers run meanwhile. If one
 * raises, the call is given up, and its exception takes the place of the library's error. */
#define INTERRUPTIBLY(statement)                                                                   \
    do {                                                                                           \
        dlpk_py_wait wait;                                                                         \
        dlpk_py_begin_wait(&wait);                                                                 \
        statement;                                                                                 \
        dlpk_py_end_wait(&wait);                                                                   \
    } while (0)

typedef struct dlpk_py_wait {
    PyThreadState *thread_state;
    PyObject *exception;
} dlpk_py_wait;

void dlpk_py_begin_wait(dlpk_py_wait *wait);
void dlpk_py_end_wait(dlpk_py_wait *wait);

extern PyMethodDef dlpk_py_dataset_functions[], dlpk_py_loader_functions[],
    dlpk_py_writer_functions[], dlpk_py_exchange_functions[];

/* The kind of a tensor's handle. */
#define DLPK_PY_TENSOR "dlpk_tensor"

/* Raises the dlpk.Error that stands for `error`, and returns NULL. */
PyObject *dlpk_py_raise(const dlpk_error *error);

/* None after DLPK_OK, else as dlpk_py_raise. */
PyObject *dlpk_py_outcome(dlpk_status status, const dlpk_error *error);

/* Makes a handle, or else frees `object` and raises. */
typedef void dlpk_py_destroy(void *object);
PyObject *dlpk_py_wrap(void *object, const char *kind, dlpk_py_destroy *destroy);

/* Adds `item`, which may be NULL after a failure, and gives up the reference to it. If anything
 * failed, the list is dropped and `*list` becomes NULL. */
void dlpk_py_append(PyObject **list, PyObject *item);

PyObject *dlpk_py_integers(const int64_t *numbers, size_t count);
PyObject *dlpk_py_field(const dlpk_field *field);

/* `size` zeroed bytes for each member of a tuple, to free with PyMem_Free; or raises. */
void *dlpk_py_room_for(PyObject *tuple, size_t size, size_t *count);

/* The text of a tuple of bytes objects, which goes on owning it. Start from all zeroes, which is
 * also what None gives, and free `items` with PyMem_Free. */
typedef struct dlpk_py_strings {
    const char **items;
    size_t count;
} dlpk_py_strings;

/* Converters for the "O&" of PyArg_ParseTuple. */
int dlpk_py_to_strings(PyObject *tuple, void *strings);
int dlpk_py_to_dataset(PyObject *handle, void *dataset);
int dlpk_py_to_address(PyObject *number, void *address);

/* `function(size)` makes an object that keeps so many bytes at its `data_ptr()`. That object
 * becomes the tensor's `handle`. */
typedef struct dlpk_py_allocator {
    PyObject *function, *failure;
} dlpk_py_allocator;

dlpk_allocator dlpk_py_allocator_start(dlpk_py_allocator *allocator, PyObject *function);
void dlpk_py_allocator_end(dlpk_py_allocator *allocator);

/* Ends a call that may have allocated, with None or else with `error`. For lack of memory it raises
 * the function's own exception, by which a trainer knows to try a smaller batch. An interruption of
 * the function is raised even if the call could do without that memory. */
PyObject *dlpk_py_allocator_outcome(dlpk_py_allocator *allocator, const dlpk_error *error);

/* The tensors of a batch, as _native.pyi describes them. Releases the batch. */
PyObject *dlpk_py_batch(dlpk_batch *batch);

#endif
