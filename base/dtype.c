/* The element types of dlpk.h. */
#include "base/macros.h"
#include "dlpk.h"

static const struct {
    const char *name;
    size_t size;
} dtypes[] = {
    [DLPK_BOOL] = {"bool", 1},         [DLPK_UINT8] = {"uint8", 1},
    [DLPK_INT8] = {"int8", 1},         [DLPK_UINT16] = {"uint16", 2},
    [DLPK_INT16] = {"int16", 2},       [DLPK_UINT32] = {"uint32", 4},
    [DLPK_INT32] = {"int32", 4},       [DLPK_UINT64] = {"uint64", 8},
    [DLPK_INT64] = {"int64", 8},       [DLPK_FLOAT16] = {"float16", 2},
    [DLPK_BFLOAT16] = {"bfloat16", 2}, [DLPK_FLOAT32] = {"float32", 4},
    [DLPK_FLOAT64] = {"float64", 8},
};

size_t dlpk_dtype_size(dlpk_dtype dtype)
{
    return (size_t)dtype < DLPK_COUNT(dtypes) ? dtypes[dtype].size : 0;
}

const char *dlpk_dtype_name(dlpk_dtype dtype)
{
    return (size_t)dtype < DLPK_COUNT(dtypes) ? dtypes[dtype].name : NULL;
}
