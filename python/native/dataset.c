/* Datasets and their single samples. */
#include "binding.h"

#define DATASET "dlpk_dataset"
#define SAMPLE "dlpk_sample"

int dlpk_py_to_dataset(PyObject *handle, void *dataset)
{
    return (*(dlpk_dataset **)dataset = PyCapsule_GetPointer(handle, DATASET)) != NULL;
}

static int to_sample(PyObject *handle, void *sample)
{
    return (*(dlpk_sample **)sample = PyCapsule_GetPointer(handle, SAMPLE)) != NULL;
}

static void close_dataset(void *dataset)
{
    dlpk_close(dataset);
}

static void release_sample(void *sample)
{
    dlpk_sample_release(sample);
}

static PyObject *dataset_open(PyObject *Py_UNUSED(module), PyObject *args)
{
    dlpk_py_strings paths = {0};
    dlpk_open_options options = DLPK_OPEN_OPTIONS_INIT;
    PyObject *handle = NULL;
    Py_ssize_t ignored;
    if (PyArg_ParseTuple(args, "O&Iz#K", dlpk_py_to_strings, &paths, &options.io,
                         &options.cache_dir, &ignored, &options.cache_size)) {
        dlpk_dataset *dataset;
        dlpk_error error;
        dlpk_status status;
        INTERRUPTIBLY(status =
                          dlpk_open_many(paths.items, paths.count, &options, &dataset, &error));
        handle = status == DLPK_OK ? dlpk_py_wrap(dataset, DATASET, close_dataset)
                                   : dlpk_py_raise(&error);
    }
    PyMem_Free(paths.items);
    return handle;
}

static PyObject *parse_size(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *text;
    if (!PyArg_ParseTuple(args, "y", &text))
        return NULL;
    uint64_t bytes;
    dlpk_error error;
    return dlpk_parse_size(text, &bytes, &error) == DLPK_OK ? PyLong_FromUnsignedLongLong(bytes)
                                                            : dlpk_py_raise(&error);
}

static PyObject *cache_warning(PyObject *Py_UNUSED(module), PyObject *handle)
{
    dlpk_dataset *dataset;
    if (!dlpk_py_to_dataset(handle, &dataset))
        return NULL;
    const char *text = dlpk_cache_warning(dataset); /* it names a folder, in any encoding */
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace")
                : Py_NewRef(Py_None);
}

static PyObject *list_fields(const dlpk_dataset *dataset)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < dlpk_field_count(dataset); i++)
        dlpk_py_append(&list, dlpk_py_field(dlpk_field_at(dataset, i)));
    return list;
}

static PyObject *list_classes(const dlpk_dataset *dataset)
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < dlpk_class_count(dataset); i++) {
        const char *name = dlpk_class_name(dataset, i); /* a folder's, which need not be UTF-8 */
        PyObject *text = PyUnicode_DecodeUTF8(name, (Py_ssize_t)strlen(name), "surrogateescape");
        dlpk_py_append(&list, Py_BuildValue("NL", text, (long long)dlpk_class_id(dataset, i)));
    }
    return list;
}

static PyObject *dataset_describe(PyObject *Py_UNUSED(module), PyObject *handle)
{
    dlpk_dataset *dataset;
    if (!dlpk_py_to_dataset(handle, &dataset))
        return NULL;
    PyObject *fields = list_fields(dataset);
    return Py_BuildValue("KKNN", (unsigned long long)dlpk_sample_count(dataset),
                         (unsigned long long)dlpk_content_id(dataset), fields,
                         fields ? list_classes(dataset) : NULL);
}

static PyObject *dataset_metadata(PyObject *Py_UNUSED(module), PyObject *args)
{
    dlpk_dataset *dataset;
    const char *key;
    if (!PyArg_ParseTuple(args, "O&y", dlpk_py_to_dataset, &dataset, &key))
        return NULL;
    return Py_BuildValue("y", dlpk_metadata_get(dataset, key));
}

static PyObject *dataset_select(PyObject *Py_UNUSED(module), PyObject *args)
{
    dlpk_dataset *dataset;
    const char *filter;
    if (!PyArg_ParseTuple(args, "O&y", dlpk_py_to_dataset, &dataset, &filter))
        return NULL;
    uint64_t *indices, count;
    dlpk_error error;
    dlpk_status status;
    INTERRUPTIBLY(status = dlpk_select(dataset, filter, &indices, &count, &error));
    if (status != DLPK_OK)
        return dlpk_py_raise(&error);
    PyObject *copy =
        PyByteArray_FromStringAndSize((char *)indices, (Py_ssize_t)(count * sizeof *indices));
    free(indices);
    return copy;
}

static PyObject *sample_open(PyObject *Py_UNUSED(module), PyObject *args)
{
    dlpk_dataset *dataset;
    unsigned long long index;
    if (!PyArg_ParseTuple(args, "O&K", dlpk_py_to_dataset, &dataset, &index))
        return NULL;
    dlpk_sample *sample;
    dlpk_error error;
    dlpk_status status;
    INTERRUPTIBLY(status = dlpk_sample_open(dataset, index, &sample, &error));
    if (status != DLPK_OK)
        return dlpk_py_raise(&error);
    PyObject *handle = dlpk_py_wrap(sample, SAMPLE, release_sample);
    return handle ? Py_BuildValue("Ny", handle, dlpk_sample_key(sample)) : NULL;
}

static PyObject *list_offsets(const dlpk_value *value, uint32_t list_depth)
{
    PyObject *levels = PyList_New(0);
    uint64_t entries = value->length;
    for (uint32_t level = 0; levels && level + 1 < list_depth; level++) {
        dlpk_py_append(
            &levels, dlpk_py_integers((const int64_t *)value->offsets[level], (size_t)entries + 1));
        entries = value->offsets[level][entries];
    }
    return levels;
}

static PyObject *copy_value(const dlpk_value *value, uint32_t list_depth)
{
    if (value->is_null)
        return Py_NewRef(Py_None);
    PyObject *data = PyByteArray_FromStringAndSize(value->data, (Py_ssize_t)value->size);
    PyObject *shape = data ? dlpk_py_integers(value->shape, value->ndim) : NULL;
    PyObject *offsets = shape ? list_offsets(value, list_depth) : NULL;
    return Py_BuildValue("NNKN", data, shape, (unsigned long long)value->length, offsets);
}

static PyObject *sample_get(PyObject *Py_UNUSED(module), PyObject *args)
{
    dlpk_sample *sample;
    const char *field;
    unsigned list_depth;
    if (!PyArg_ParseTuple(args, "O&sI", to_sample, &sample, &field, &list_depth))
        return NULL;
    dlpk_value value;
    dlpk_error error;
    dlpk_status status;
    INTERRUPTIBLY(status = dlpk_sample_get(sample, field, &value, &error));
    return status == DLPK_OK ? copy_value(&value, list_depth) : dlpk_py_raise(&error);
}

static PyObject *sample_decode(PyObject *Py_UNUSED(module), PyObject *args)
{
    dlpk_sample *sample;
    const char *field;
    int channels;
    if (!PyArg_ParseTuple(args, "O&si", to_sample, &sample, &field, &channels))
        return NULL;
    dlpk_value value;
    dlpk_error error;
    dlpk_status status;
    INTERRUPTIBLY(status = dlpk_sample_decode(sample, field, channels, &value, &error));
    return status == DLPK_OK ? copy_value(&value, 0) : dlpk_py_raise(&error);
}

PyMethodDef dlpk_py_dataset_functions[] = {
    {"dataset_open", dataset_open, METH_VARARGS, NULL},
    {"parse_size", parse_size, METH_VARARGS, NULL},
    {"cache_warning", cache_warning, METH_O, NULL},
    {"dataset_describe", dataset_describe, METH_O, NULL},
    {"dataset_metadata", dataset_metadata, METH_VARARGS, NULL},
    {"dataset_select", dataset_select, METH_VARARGS, NULL},
    {"sample_open", sample_open, METH_VARARGS, NULL},
    {"sample_get", sample_get, METH_VARARGS, NULL},
    {"sample_decode", sample_decode, METH_VARARGS, NULL},
    {0},
};
