/* Lends tensors to other frameworks by the DLPack protocol, and copies them to the host. */
#include "binding.h"

#include <stdlib.h>

/* DLPack's structs, as of its version 1.0, which is newer than the header that Debian ships. */
typedef struct exchanged_tensor {
    void *data;
    int32_t device_type, device_index;
    int32_t ndim;
    uint8_t code, bits;
    uint16_t lanes;
    int64_t *shape, *strides;
    uint64_t byte_offset;
} exchanged_tensor;

typedef struct unversioned {
    exchanged_tensor tensor;
    void *context;
    void (*deleter)(struct unversioned *self);
} unversioned;

typedef struct versioned {
    uint32_t major, minor;
    void *context;
    void (*deleter)(struct versioned *self);
    uint64_t flags;
    exchanged_tensor tensor;
} versioned;

#define UNVERSIONED "dltensor"
#define VERSIONED "dltensor_versioned"

enum { CODE_INT = 0, CODE_UINT = 1, CODE_FLOAT = 2, CODE_BFLOAT = 4, CODE_BOOL = 6 };

static const uint8_t codes[] = {
    [DLPK_BOOL] = CODE_BOOL,       [DLPK_UINT8] = CODE_UINT,    [DLPK_INT8] = CODE_INT,
    [DLPK_UINT16] = CODE_UINT,     [DLPK_INT16] = CODE_INT,     [DLPK_UINT32] = CODE_UINT,
    [DLPK_INT32] = CODE_INT,       [DLPK_UINT64] = CODE_UINT,   [DLPK_INT64] = CODE_INT,
    [DLPK_FLOAT16] = CODE_FLOAT,   [DLPK_FLOAT32] = CODE_FLOAT, [DLPK_FLOAT64] = CODE_FLOAT,
    [DLPK_BFLOAT16] = CODE_BFLOAT,
};

typedef struct loan {
    versioned versioned;
    unversioned unversioned;
    const dlpk_tensor *owner;
    int64_t shape[DLPK_MAX_DIMS], strides[DLPK_MAX_DIMS];
} loan;

/* It may run on any thread and after Python has shut down, so it makes no call of Python's. */
static void end_loan(loan *lent)
{
    dlpk_tensor_release(lent->owner);
    free(lent);
}

static void delete_versioned(versioned *self)
{
    end_loan(self->context);
}

static void delete_unversioned(unversioned *self)
{
    end_loan(self->context);
}

/* A consumer renames the capsule, and calls the deleter itself. */
static void drop_capsule(PyObject *capsule)
{
    if (PyCapsule_IsValid(capsule, VERSIONED))
        delete_versioned(PyCapsule_GetPointer(capsule, VERSIONED));
    else if (PyCapsule_IsValid(capsule, UNVERSIONED))
        delete_unversioned(PyCapsule_GetPointer(capsule, UNVERSIONED));
}

static int to_tensor(PyObject *handle, void *tensor)
{
    return (*(dlpk_tensor **)tensor = PyCapsule_GetPointer(handle, DLPK_PY_TENSOR)) != NULL;
}

static PyObject *tensor_export(PyObject *Py_UNUSED(module), PyObject *args)
{
    const dlpk_tensor *tensor;
    unsigned long long offset;
    PyObject *shape, *byte_strides;
    int with_version;
    if (!PyArg_ParseTuple(args, "O&KO!O!p", to_tensor, &tensor, &offset, &PyTuple_Type, &shape,
                          &PyTuple_Type, &byte_strides, &with_version))
        return NULL;
    loan *lent = calloc(1, sizeof *lent);
    if (!lent)
        return PyErr_NoMemory();
    int64_t element_size = (int64_t)dlpk_dtype_size(tensor->dtype);
    int32_t ndim = (int32_t)Py_MIN(PyTuple_Size(shape), DLPK_MAX_DIMS);
    bool is_empty = false;
    for (int32_t i = 0; i < ndim; i++) {
        lent->shape[i] = PyLong_AsLongLong(PyTuple_GetItem(shape, i));
        lent->strides[i] = PyLong_AsLongLong(PyTuple_GetItem(byte_strides, i)) / element_size;
        is_empty |= lent->shape[i] == 0;
    }
    const exchanged_tensor exchanged = {
        .data = is_empty ? NULL : (char *)tensor->data + offset,
        .device_type = (int32_t)tensor->device.type,
        .device_index = tensor->device.index,
        .ndim = ndim,
        .code = codes[tensor->dtype],
        .bits = (uint8_t)(8 * element_size),
        .lanes = 1,
        .shape = lent->shape,
        .strides = lent->strides,
    };
    lent->versioned =
        (versioned){.major = 1, .context = lent, .deleter = delete_versioned, .tensor = exchanged};
    lent->unversioned = (unversioned){exchanged, lent, delete_unversioned};
    lent->owner = tensor;
    dlpk_tensor_retain(tensor);
    PyObject *capsule = with_version ? PyCapsule_New(&lent->versioned, VERSIONED, drop_capsule)
                                     : PyCapsule_New(&lent->unversioned, UNVERSIONED, drop_capsule);
    if (!capsule)
        end_loan(lent);
    return capsule;
}

static PyObject *tensor_use_on(PyObject *Py_UNUSED(module), PyObject *args)
{
    const dlpk_tensor *tensor;
    void *stream;
    if (!PyArg_ParseTuple(args, "O&O&", to_tensor, &tensor, dlpk_py_to_address, &stream))
        return NULL;
    dlpk_error error;
    dlpk_status status;
    WITHOUT_GIL(status = dlpk_tensor_use_on(tensor, stream, &error));
    return dlpk_py_outcome(status, &error);
}

static PyObject *tensor_read(PyObject *Py_UNUSED(module), PyObject *args)
{
    const dlpk_tensor *tensor;
    Py_ssize_t size;
    if (!PyArg_ParseTuple(args, "O&n", to_tensor, &tensor, &size))
        return NULL;
    PyObject *bytes = PyByteArray_FromStringAndSize(NULL, size);
    if (!bytes)
        return NULL;
    char *out = PyByteArray_AsString(bytes);
    dlpk_error error;
    dlpk_status status;
    WITHOUT_GIL(status = dlpk_tensor_read(tensor, out, (size_t)size, &error));
    if (status == DLPK_OK)
        return bytes;
    Py_DECREF(bytes);
    return dlpk_py_raise(&error);
}

static PyObject *gpu_count(PyObject *Py_UNUSED(module), PyObject *Py_UNUSED(nothing))
{
    int32_t count;
    WITHOUT_GIL(count = dlpk_cuda_device_count());
    return PyLong_FromLong(count);
}

PyMethodDef dlpk_py_exchange_functions[] = {
    {"tensor_export", tensor_export, METH_VARARGS, NULL},
    {"tensor_use_on", tensor_use_on, METH_VARARGS, NULL},
    {"tensor_read", tensor_read, METH_VARARGS, NULL},
    {"gpu_count", gpu_count, METH_NOARGS, NULL},
    {0},
};
