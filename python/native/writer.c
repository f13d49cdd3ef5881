/* Writers. */
#include "binding.h"

#define WRITER "dlpk_writer"

static int to_writer(PyObject *handle, void *writer)
{
    return (*(dlpk_writer **)writer = PyCapsule_GetPointer(handle, WRITER)) != NULL;
}

static void destroy_writer(void *writer)
{
    WITHOUT_GIL(dlpk_writer_destroy(writer));
}

/* Fills the fields of writer options from a tuple. Free them with PyMem_Free, also on failure. */
static int to_field_specs(PyObject *tuple, void *out)
{
    dlpk_writer_options *options = out;
    dlpk_field_spec *specs = dlpk_py_room_for(tuple, sizeof *specs, &options->field_count);
    options->fields = specs;
    Py_ssize_t ignored;
    for (size_t i = 0; specs && i < options->field_count; i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, (Py_ssize_t)i), "yyz#", &specs[i].name,
                              &specs[i].type, &specs[i].group, &ignored))
            return 0;
    return specs != NULL;
}

/* The same for the metadata. */
static int to_metadata(PyObject *tuple, void *out)
{
    dlpk_writer_options *options = out;
    dlpk_metadata *pairs = dlpk_py_room_for(tuple, sizeof *pairs, &options->metadata_count);
    options->metadata = pairs;
    for (size_t i = 0; pairs && i < options->metadata_count; i++)
        if (!PyArg_ParseTuple(PyTuple_GetItem(tuple, (Py_ssize_t)i), "yy", &pairs[i].key,
                              &pairs[i].value))
            return 0;
    return pairs != NULL;
}

static PyObject *writer_create(PyObject *Py_UNUSED(module), PyObject *args, PyObject *keywords)
{
    static char *names[] = {"",           "fields", "classes",   "class_ids", "seed",
                            "max_pixels", "encode", "quality",   "max_side",  "min_side",
                            "exif",       "order",  "overwrite", "metadata",  NULL};
    const char *path;
    dlpk_writer_options o = DLPK_WRITER_OPTIONS_INIT;
    dlpk_py_strings classes = {0};
    Py_ssize_t ignored;
    PyObject *handle = NULL;
    if (PyArg_ParseTupleAndKeywords(args, keywords, "y|$O&O&z#KKIIIIIIbO&", names, &path,
                                    to_field_specs, &o, dlpk_py_to_strings, &classes, &o.class_ids,
                                    &ignored, &o.seed, &o.max_pixels, &o.encode, &o.quality,
                                    &o.max_side, &o.min_side, &o.exif, &o.order, &o.overwrite,
                                    to_metadata, &o)) {
        o.classes = classes.items;
        o.class_count = classes.count;
        dlpk_writer *writer;
        dlpk_error error;
        dlpk_status status;
        WITHOUT_GIL(status = dlpk_writer_create(path, &o, &writer, &error));
        handle = status == DLPK_OK ? dlpk_py_wrap(writer, WRITER, destroy_writer)
                                   : dlpk_py_raise(&error);
    }
    PyMem_Free((void *)o.fields);
    PyMem_Free((void *)o.metadata);
    PyMem_Free(classes.items);
    return handle;
}

static PyObject *writer_fields(PyObject *Py_UNUSED(module), PyObject *handle)
{
    dlpk_writer *writer;
    if (!to_writer(handle, &writer))
        return NULL;
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && dlpk_writer_field_at(writer, i); i++)
        dlpk_py_append(&list, dlpk_py_field(dlpk_writer_field_at(writer, i)));
    return list;
}

/* The value points into the tuple's bytes objects. */
static bool parse_value(PyObject *tuple, dlpk_value *value)
{
    value->is_null = tuple == Py_None;
    if (value->is_null)
        return true;
    const char *shape;
    Py_ssize_t size, shape_size, ignored;
    if (!PyArg_ParseTuple(tuple, "y#y#K|y#y#", &value->data, &size, &shape, &shape_size,
                          &value->length, &value->offsets[0], &ignored, &value->offsets[1],
                          &ignored))
        return false;
    if ((size_t)shape_size > sizeof value->shape) {
        PyErr_SetString(PyExc_ValueError, "a value has too many dimensions");
        return false;
    }
    value->size = (size_t)size;
    value->ndim = (uint32_t)((size_t)shape_size / sizeof value->shape[0]);
    memcpy(value->shape, shape, (size_t)shape_size);
    return true;
}

static PyObject *writer_add(PyObject *Py_UNUSED(module), PyObject *args)
{
    dlpk_writer *writer;
    const char *key;
    PyObject *tuple;
    if (!PyArg_ParseTuple(args, "O&yO", to_writer, &writer, &key, &tuple))
        return NULL;
    size_t count, parsed = 0;
    dlpk_value *values = dlpk_py_room_for(tuple, sizeof *values, &count);
    if (!values)
        return NULL;
    while (parsed < count &&
           parse_value(PyTuple_GetItem(tuple, (Py_ssize_t)parsed), &values[parsed]))
        parsed++;
    PyObject *outcome = NULL;
    if (parsed == count) {
        dlpk_error error;
        dlpk_status status;
        WITHOUT_GIL(status = dlpk_writer_add(writer, key, values, count, &error));
        outcome = dlpk_py_outcome(status, &error);
    }
    PyMem_Free(values);
    return outcome;
}

static PyObject *writer_finish(PyObject *Py_UNUSED(module), PyObject *handle)
{
    dlpk_writer *writer;
    if (!to_writer(handle, &writer))
        return NULL;
    dlpk_error error;
    dlpk_status status;
    INTERRUPTIBLY(status = dlpk_writer_finish(writer, &error));
    return dlpk_py_outcome(status, &error);
}

PyMethodDef dlpk_py_writer_functions[] = {
    {"writer_create", (PyCFunction)(void (*)(void))writer_create, METH_VARARGS | METH_KEYWORDS,
     NULL},
    {"writer_fields", writer_fields, METH_O, NULL},
    {"writer_add", writer_add, METH_VARARGS, NULL},
    {"writer_finish", writer_finish, METH_O, NULL},
    {0},
};
