/* libdlpk: read, write and load .dlpk image datasets.
 *
 * Errors.   A call that can fail returns a dlpk_status and, if `error` is not NULL, fills it with
 *           a message that names the file, the cause and the remedy. The library never prints,
 *           never exits and installs no signal handler. Its only global state is the GPU driver's.
 * Threads.  A dataset may be shared by any number of threads. A loader, a writer and a sample
 *           belong to one thread at a time. A batch may be read and released on any thread.
 * Lifetime. Loaders and samples keep their dataset alive, and batches outlive their loader, so
 *           handles may be freed in any order. Every freeing function accepts NULL.
 * fork().   A dataset still works in the child. A loader or writer made before the fork does not:
 *           its calls fail with DLPK_ERR_STATE, and destroying it is safe.
 * Damage.   Every byte that is read is checked against a checksum first. A pack appears under its
 *           name only when it is complete and synced, and is never changed afterwards. Shortening
 *           a mapped file while it is being read raises SIGBUS; DLPK_IO_PREAD has no such case.
 * Versions. Options structs carry their own size, and structs that the library hands out by
 *           pointer only grow at their end, so a program keeps working with later libraries.
 */
#ifndef DLPK_H
#define DLPK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define DLPK_API __attribute__((visibility("default")))
#define DLPK_VERSION "0.1.0"

/* clang-format off */
#ifdef __cplusplus
#define DLPK_OPTIONS_INIT_(type) ([] { type o{}; o.struct_size = sizeof o; return o; }())
#else
#define DLPK_OPTIONS_INIT_(type) {.struct_size = sizeof(type)}
#endif
/* clang-format on */

/* The version of the library that is running, which may be newer than DLPK_VERSION. */
DLPK_API const char *dlpk_version(void);

/* ---- Errors ---------------------------------------------------------------------------------- */

typedef enum dlpk_status {
    DLPK_OK = 0,
    DLPK_END_OF_EPOCH = 1,  /* no failure: the pass is over, and the next call starts another */
    DLPK_NOT_READY = 2,     /* no failure: the time ran out, so call again */
    DLPK_ERR_ARGUMENT = 16, /* a wrong argument, option or pipeline */
    DLPK_ERR_RANGE = 17,    /* no such sample or field */
    DLPK_ERR_IO = 18,       /* the system refused; `system_errno` says why */
    DLPK_ERR_EXISTS = 19,   /* the output is already there */
    DLPK_ERR_CORRUPT = 20,  /* a pack is damaged, cut short or no pack at all */
    DLPK_ERR_CONTENT = 21,  /* an image or label is damaged, empty or of an unsupported kind */
    DLPK_ERR_VERSION = 22,  /* the pack needs a newer dlpack */
    DLPK_ERR_LIMIT = 23,    /* the input is past a stated limit */
    DLPK_ERR_MEMORY = 24,
    DLPK_ERR_STATE = 25, /* the handle cannot do this now, as after fork() or an earlier failure */
    DLPK_ERR_CANCELLED = 26,
    DLPK_ERR_DEVICE = 27, /* the GPU or its driver is missing, unfit or has failed */
} dlpk_status;

typedef struct dlpk_error {
    dlpk_status status;
    int system_errno;   /* 0 unless a system call failed */
    char message[2040]; /* one line of UTF-8 without control characters */
} dlpk_error;

/* ---- Fields and values ----------------------------------------------------------------------- */

#define DLPK_MAX_DIMS 8
#define DLPK_MAX_LIST_DEPTH 3

typedef enum dlpk_dtype {
    DLPK_DTYPE_AUTO = 0, /* in options only */
    DLPK_BOOL = 1,       /* one byte, 0 or 1 */
    DLPK_UINT8 = 2,
    DLPK_INT8 = 3,
    DLPK_UINT16 = 4,
    DLPK_INT16 = 5,
    DLPK_UINT32 = 6,
    DLPK_INT32 = 7,
    DLPK_UINT64 = 8,
    DLPK_INT64 = 9,
    DLPK_FLOAT16 = 10,
    DLPK_BFLOAT16 = 11,
    DLPK_FLOAT32 = 12,
    DLPK_FLOAT64 = 13,
} dlpk_dtype;

/* Bytes an element, and NumPy's name for it; 0 and NULL if `dtype` is no element type. */
DLPK_API size_t dlpk_dtype_size(dlpk_dtype dtype);
DLPK_API const char *dlpk_dtype_name(dlpk_dtype dtype);

/* What a field's numbers stand for. Storage is described apart from this, so a meaning that a
 * reader does not know is still readable as plain numbers. */
typedef enum dlpk_meaning {
    DLPK_MEANING_NUMBERS = 0,
    DLPK_MEANING_IMAGE = 1,
    DLPK_MEANING_CLASS = 2,
    DLPK_MEANING_TEXT = 3, /* the innermost list is UTF-8 */
    DLPK_MEANING_BYTES = 4,
    DLPK_MEANING_BOXES = 5,       /* x1 y1 x2 y2 in continuous pixels of the upright image */
    DLPK_MEANING_KEYPOINTS = 6,   /* x, y, visibility */
    DLPK_MEANING_MASK = 7,        /* a class number for each pixel */
    DLPK_MEANING_POLYGONS = 8,    /* objects, their outlines, the outlines' points */
    DLPK_MEANING_RUN_LENGTHS = 9, /* objects, their masks as COCO's column-major runs */
} dlpk_meaning;

/* A value of a field is `list_depth` nested lists of items, and an item is an array of `dtype`. */
typedef struct dlpk_field {
    const char *name;
    const char *type;  /* as dlpk_field_spec spells it */
    const char *group; /* fields of one group have a row for each object; NULL if in none */
    dlpk_meaning meaning;
    dlpk_dtype dtype;
    uint32_t list_depth;
    uint32_t ndim;
    int64_t shape[DLPK_MAX_DIMS]; /* of an item; -1 where it differs between samples */
    bool nullable;
} dlpk_field;

/* One sample's value of one field, laid out as in Arrow. Start from all zeroes.
 *
 * With one list, as for text or boxes, `data` and `size` say everything. With more, `length`
 * counts the entries of the outermost list, and entry i of a list at level k holds entries
 * offsets[k][i] up to offsets[k][i + 1] of level k + 1; the last level counts items.
 *
 * An image is a JPEG, PNG or WebP file (`ndim` 0), or uint8 pixels of shape H×W or H×W×3. */
typedef struct dlpk_value {
    const void *data; /* the items, in C order */
    size_t size;      /* in bytes */
    uint64_t length;
    const uint64_t *offsets[DLPK_MAX_LIST_DEPTH - 1];
    int64_t shape[DLPK_MAX_DIMS]; /* of an item; a writer needs it where the field's has a -1 */
    uint32_t ndim;
    bool is_null;
} dlpk_value;

/* Free text about a whole dataset. docs/fields.md lists the keys that dlpack itself reads. */
typedef struct dlpk_metadata {
    const char *key, *value;
} dlpk_metadata;

/* ---- Datasets -------------------------------------------------------------------------------- */

typedef struct dlpk_dataset dlpk_dataset;

typedef enum dlpk_io {
    DLPK_IO_AUTO = 0, /* pread on network file systems, else mmap */
    DLPK_IO_MMAP = 1,
    DLPK_IO_PREAD = 2,
} dlpk_io;

typedef struct dlpk_open_options {
    size_t struct_size;
    dlpk_io io;
    const char *cache_dir; /* where what is fetched from a URL is kept; NULL for no cache */
    /* That folder's limit in bytes, shared by all processes that use it; 0 for what the disk can
     * spare. See docs/cache.md. */
    uint64_t cache_size;
} dlpk_open_options;

#define DLPK_OPEN_OPTIONS_INIT DLPK_OPTIONS_INIT_(dlpk_open_options)

/* Reads a size such as "50G" for `cache_size`. K, M, G, T and P, alone or as in "GB", are powers
 * of 1000, and as in "GiB" powers of 1024. */
DLPK_API dlpk_status dlpk_parse_size(const char *text, uint64_t *bytes, dlpk_error *error);

/* Opens a pack, a folder of packs or a shell pattern. The cost does not depend on a pack's size. */
DLPK_API dlpk_status dlpk_open(const char *path, dlpk_dataset **out, dlpk_error *error);

/* Opens several such paths as one dataset, numbered in the order given. Their fields and classes
 * must agree. `options` may be NULL. */
DLPK_API dlpk_status dlpk_open_many(const char *const *paths, size_t path_count,
                                    const dlpk_open_options *options, dlpk_dataset **out,
                                    dlpk_error *error);
DLPK_API void dlpk_close(dlpk_dataset *dataset);

/* A cache folder that cannot be written is no failure: reading goes on without adding to it. This
 * says why, as one line that belongs to the dataset, or gives NULL while all is well. */
DLPK_API const char *dlpk_cache_warning(const dlpk_dataset *dataset);

/* Lets the calling thread give up waiting for a server, as after Ctrl-C. From now on, while a call
 * on this thread waits for one, it asks `give_up` every 50 ms or so, and fails with
 * DLPK_ERR_CANCELLED if that returns true. Nothing is lost by that. NULL ends the asking. */
DLPK_API void dlpk_set_wait_check(bool (*give_up)(void *context), void *context);

/* What these return belongs to the dataset. Past the last field or class they give NULL. */
DLPK_API uint64_t dlpk_sample_count(const dlpk_dataset *dataset);
DLPK_API size_t dlpk_field_count(const dlpk_dataset *dataset);
DLPK_API const dlpk_field *dlpk_field_at(const dlpk_dataset *dataset, size_t field);
DLPK_API size_t dlpk_class_count(const dlpk_dataset *dataset);
DLPK_API const char *dlpk_class_name(const dlpk_dataset *dataset, size_t number);
/* The number that the source gave a class, such as COCO's category id; else `number` itself. */
DLPK_API int64_t dlpk_class_id(const dlpk_dataset *dataset, size_t number);

/* The value that the writer gave `key`, or NULL. */
DLPK_API const char *dlpk_metadata_get(const dlpk_dataset *dataset, const char *key);

/* Stands for the dataset's whole content: the same for a copy, and different for any other. */
DLPK_API uint64_t dlpk_content_id(const dlpk_dataset *dataset);

/* The numbers of the samples that pass `filter`, in rising order; there may be none. Reads no
 * image. docs/filters.md describes the language. The caller frees `*indices` with free(). */
DLPK_API dlpk_status dlpk_select(dlpk_dataset *dataset, const char *filter, uint64_t **indices,
                                 uint64_t *count, dlpk_error *error);

/* ---- Single samples -------------------------------------------------------------------------- */

typedef struct dlpk_sample dlpk_sample;

/* Finds sample `index`; values are read when they are asked for. Whatever the calls below return
 * belongs to the sample and stays valid until it is released. */
DLPK_API dlpk_status dlpk_sample_open(dlpk_dataset *dataset, uint64_t index, dlpk_sample **out,
                                      dlpk_error *error);
DLPK_API void dlpk_sample_release(dlpk_sample *sample);
DLPK_API const char *dlpk_sample_key(const dlpk_sample *sample);

/* A field's value as it is stored; for an image that is its file, byte for byte. */
DLPK_API dlpk_status dlpk_sample_get(dlpk_sample *sample, const char *field, dlpk_value *out,
                                     dlpk_error *error);

/* An image field as upright uint8 pixels of shape H×W×`channels`, which is 1 or 3. */
DLPK_API dlpk_status dlpk_sample_decode(dlpk_sample *sample, const char *field, int channels,
                                        dlpk_value *out, dlpk_error *error);

/* ---- Batches --------------------------------------------------------------------------------- */

typedef struct dlpk_batch dlpk_batch;

/* The numbers are those of the DLPack exchange standard. */
typedef enum dlpk_device_type { DLPK_DEVICE_CPU = 1, DLPK_DEVICE_CUDA = 2 } dlpk_device_type;

typedef struct dlpk_device {
    dlpk_device_type type;
    int32_t index;
} dlpk_device;

/* One sample's own array within a tensor. */
typedef struct dlpk_tensor_row {
    int64_t offset; /* of its first element */
    int32_t ndim;
    int64_t shape[DLPK_MAX_DIMS], strides[DLPK_MAX_DIMS];
} dlpk_tensor_row;

typedef struct dlpk_tensor {
    const char *name;
    void *data; /* the holder may write to it; the loader's own memory is aligned to 256 bytes */
    dlpk_dtype dtype;
    dlpk_device device;
    int32_t ndim;
    int64_t shape[DLPK_MAX_DIMS];
    int64_t strides[DLPK_MAX_DIMS]; /* in elements */
    void *handle;                   /* what a dlpk_allocator set, else NULL */
    dlpk_meaning meaning;
    /* Text and bytes come joined end to end in a one-dimensional tensor: entry i runs from
     * offsets[i] to offsets[i + 1]. NULL for every other tensor. */
    const uint64_t *offsets;
    uint64_t entry_count;
    /* Where a sample has a list of texts, those of row r are the entries from row_offsets[r] to
     * row_offsets[r + 1]. NULL where entry i belongs to row i. */
    const uint64_t *row_offsets;
    /* With `pipelines`, what depends on the pipeline comes once for each of them, under one name,
     * and this says for which. -1 for every other tensor. */
    int32_t view;
    /* With DLPK_COLLATE_LIST, images, masks and the objects' fields come joined end to end in a
     * one-dimensional tensor, and this describes each row of the batch. NULL for every other. */
    const dlpk_tensor_row *rows;
} dlpk_tensor;

/* How many samples the batch holds. */
DLPK_API size_t dlpk_batch_rows(const dlpk_batch *batch);
DLPK_API size_t dlpk_batch_tensor_count(const dlpk_batch *batch);

/* A tensor by position or by name, or NULL. It is valid until the batch is released. Of several
 * views dlpk_batch_get gives the first. */
DLPK_API const dlpk_tensor *dlpk_batch_at(const dlpk_batch *batch, size_t position);
DLPK_API const dlpk_tensor *dlpk_batch_get(const dlpk_batch *batch, const char *name);
DLPK_API const dlpk_tensor *dlpk_batch_get_view(const dlpk_batch *batch, const char *name,
                                                size_t view);

/* Hands the memory back. Holding batches never stalls the loader: it allocates replacements. */
DLPK_API void dlpk_batch_release(dlpk_batch *batch);

/* Keeps one tensor of a batch valid after the batch is released, until it is released in turn. */
DLPK_API void dlpk_tensor_retain(const dlpk_tensor *tensor);
DLPK_API void dlpk_tensor_release(const dlpk_tensor *tensor);

/* ---- Loading --------------------------------------------------------------------------------- */

typedef struct dlpk_loader dlpk_loader;

typedef enum dlpk_shuffle {
    DLPK_SHUFFLE_OFF = 0,
    DLPK_SHUFFLE_ON = 1,     /* for a URL this means DLPK_SHUFFLE_CHUNKS */
    DLPK_SHUFFLE_CHUNKS = 2, /* reads whole chunks, for data that is larger than memory */
} dlpk_shuffle;

/* Where the images of a batch on a GPU are decoded and transformed. */
typedef enum dlpk_decode {
    DLPK_DECODE_AUTO = 0, /* on the GPU, or on the CPU should the GPU fail its self-check */
    DLPK_DECODE_GPU = 1,
    DLPK_DECODE_CPU = 2,
} dlpk_decode;

typedef enum dlpk_layout {
    DLPK_LAYOUT_NCHW = 0,
    DLPK_LAYOUT_NHWC = 1,
    DLPK_LAYOUT_CHANNELS_LAST = 2, /* the shape of NCHW with the memory order of NHWC */
} dlpk_layout;

typedef enum dlpk_on_error {
    DLPK_ON_ERROR_RAISE = 0,
    DLPK_ON_ERROR_SKIP = 1, /* replace a damaged sample, and mark it false in "valid" */
} dlpk_on_error;

/* With weights, an epoch is drawn with replacement. They need not add up to 1. */
typedef enum dlpk_weighting {
    DLPK_WEIGHTS_NONE = 0,
    DLPK_WEIGHTS_SAMPLES = 1,  /* one for each sample of the dataset, selected or not */
    DLPK_WEIGHTS_CLASSES = 2,  /* one for each class, which each of its samples gets */
    DLPK_WEIGHTS_BALANCED = 3, /* none are given: every selected class comes equally often */
} dlpk_weighting;

/* What becomes of images and masks that come out in several sizes. */
typedef enum dlpk_collate {
    DLPK_COLLATE_STACK = 0, /* their batch fails */
    DLPK_COLLATE_PAD = 1,   /* they are padded at the right and bottom; see "image_size" */
    DLPK_COLLATE_LIST = 2,  /* each keeps its size, and objects are not padded either */
} dlpk_collate;

typedef enum dlpk_group_by {
    DLPK_GROUP_BY_NONE = 0,
    DLPK_GROUP_BY_ASPECT =
        1, /* images of like shape share a batch, which then needs less padding */
} dlpk_group_by;

/* Lets the caller supply the memory of image tensors. On a GPU it supplies that of every tensor
 * that lies there and has an element. Such memory may still be in use by work that is queued on the
 * loader's stream; the loader writes to it only after that. */
typedef struct dlpk_allocator {
    void *context;
    /* Returns `size` bytes for `tensor`, aligned to its dtype, or NULL. Whatever it stores in
     * `*handle` comes back in the tensor. Called only from within dlpk_loader_next. */
    void *(*allocate)(void *context, const dlpk_tensor *tensor, size_t size, void **handle);
    /* Called by the thread that drops the last reference, never by one of the loader's own. */
    void (*release)(void *context, void *data, void *handle);
} dlpk_allocator;

/* Start from DLPK_LOADER_OPTIONS_INIT. Zero is the default of every member. The loader copies
 * what it needs, so nothing here has to outlive dlpk_loader_create. */
typedef struct dlpk_loader_options {
    size_t struct_size;
    const char *pipeline; /* NULL delivers images as they are, which must then share one size */
    uint64_t seed;
    uint32_t batch_size; /* default 1 */
    uint32_t threads;    /* default: the processors that this process may use */
    uint32_t prefetch;   /* batches made ahead; default: enough to keep the threads busy */
    dlpk_shuffle shuffle;
    dlpk_dtype dtype; /* of images; default uint8, or float32 after to_float or normalize */
    dlpk_layout layout;
    uint32_t channels; /* 1 or 3; default 3 */
    dlpk_on_error on_error;
    const char *const *fields; /* what to deliver, in this order; default: all that can be */
    size_t field_count;
    const dlpk_allocator *allocator;
    bool drop_last; /* leave out a last batch that is not full */
    bool pad_last;  /* fill it up instead, with repeats that are marked false in "valid" */

    /* In place of `pipeline`: independent views of each sample, from one read. */
    const char *const *pipelines;
    size_t pipeline_count;

    /* Which of `world_size` processes this is; default the only one. `batch_size` is for each. All
     * take the same number of steps, and together they get every sample once. */
    uint32_t rank, world_size;

    const char *filter;      /* see dlpk_select; with `indices`, those of them that pass */
    const uint64_t *indices; /* a subset, whose order and duplicates are kept; NULL for all */
    size_t index_count;
    dlpk_weighting weighting;
    uint32_t repeats; /* each sample comes so many times in a row, augmented afresh; default 1 */
    const double *weights;
    size_t weight_count;
    uint64_t epoch_size; /* over all ranks; default: selected samples x `repeats` x `reuse` */

    dlpk_collate collate;
    dlpk_group_by group_by;

    uint32_t lanes; /* runs of chunks that DLPK_SHUFFLE_CHUNKS interleaves; default: to suit */
    uint32_t reuse; /* it uses each window of chunks so many times, augmented afresh; default 1 */

    dlpk_device device; /* where batches are delivered, all but their text; default the CPU */
    dlpk_decode decode;
    bool time_kernels; /* see dlpk_loader_kernel_time; batches then take turns on the GPU */
    bool trace;        /* keep a timeline for dlpk_loader_write_trace, in 6 MB */

    /* Decodes a JPEG at 1/2, 1/4 or 1/8 of its size where the resize would still shrink it by two
     * or more. That is faster and changes its pixels slightly; no other field changes. */
    bool scaled_decode;
} dlpk_loader_options;

#define DLPK_LOADER_OPTIONS_INIT DLPK_OPTIONS_INIT_(dlpk_loader_options)

/* Checks the options and the pipeline. No sample is read before the first dlpk_loader_next. */
DLPK_API dlpk_status dlpk_loader_create(dlpk_dataset *dataset, const dlpk_loader_options *options,
                                        dlpk_loader **out, dlpk_error *error);
DLPK_API void dlpk_loader_destroy(dlpk_loader *loader);

/* Waits for the next batch, which the caller releases. After the last one it returns
 * DLPK_END_OF_EPOCH once, and the call after that starts the next epoch. A batch with a damaged
 * sample fails when its turn comes, and the call after that goes on with the following batch. */
DLPK_API dlpk_status dlpk_loader_next(dlpk_loader *loader, dlpk_batch **out, dlpk_error *error);

/* The same, but gives up with DLPK_NOT_READY after `timeout_ms`. Nothing is lost by that. */
DLPK_API dlpk_status dlpk_loader_next_within(dlpk_loader *loader, uint32_t timeout_ms,
                                             dlpk_batch **out, dlpk_error *error);

/* Batches in a whole epoch, with the settings that the next pass will have. */
DLPK_API uint64_t dlpk_loader_steps(const dlpk_loader *loader);

/* A pass runs from where the loader stands to DLPK_END_OF_EPOCH. This gives up one that is under
 * way, as when a loop is left early, so that the next batch is the first of the next epoch. It does
 * nothing unless a batch was taken since the last end, dlpk_loader_set_epoch or restored state. */
DLPK_API dlpk_status dlpk_loader_end_pass(dlpk_loader *loader, dlpk_error *error);

/* The epoch of the pass that is under way or comes next, from 0. Setting it goes to that epoch's
 * start, except that a position which was just restored in that epoch is kept. */
DLPK_API uint64_t dlpk_loader_epoch(const dlpk_loader *loader);
DLPK_API dlpk_status dlpk_loader_set_epoch(dlpk_loader *loader, uint64_t epoch, dlpk_error *error);

/* These replace an option from the next pass on. They check it at once, and a failure changes
 * nothing. Every rank must make the same calls. */
DLPK_API dlpk_status dlpk_loader_set_pipeline(dlpk_loader *loader, const char *pipeline,
                                              dlpk_error *error);
DLPK_API dlpk_status dlpk_loader_set_pipelines(dlpk_loader *loader, const char *const *pipelines,
                                               size_t count, dlpk_error *error);
DLPK_API dlpk_status dlpk_loader_set_indices(dlpk_loader *loader, const uint64_t *indices,
                                             size_t count, dlpk_error *error);
DLPK_API dlpk_status dlpk_loader_set_weights(dlpk_loader *loader, dlpk_weighting weighting,
                                             const double *weights, size_t count,
                                             dlpk_error *error);

/* Where the loader stands, after the batches that it has handed over: one line of `name=value`
 * words with spaces between them, the same on every rank. */
typedef struct dlpk_state {
    char text[512];
} dlpk_state;

DLPK_API dlpk_status dlpk_loader_save(const dlpk_loader *loader, dlpk_state *out,
                                      dlpk_error *error);

/* Goes on exactly where a saved state's `text` left off, with any batch size, thread count and
 * world size. A state of other data, another selection or another order is refused.
 * Indices or weights that came from a setter may be set again afterwards; see docs/order.md. */
DLPK_API dlpk_status dlpk_loader_restore(dlpk_loader *loader, const char *text, dlpk_error *error);

/* Totals since the loader was made. Start from DLPK_STATS_INIT. */
typedef struct dlpk_stats {
    size_t struct_size;
    uint64_t batches, samples; /* handed over */
    uint64_t skipped;          /* of those samples, the damaged ones that were replaced */
    uint64_t slow_path;        /* images that were decoded without a seek index */
    uint64_t bytes_read;
    uint32_t threads;
    double elapsed_seconds; /* since the first batch was asked for */
    double wait_seconds;    /* that the caller spent waiting for batches */
    /* Summed over the threads. Reading includes the checksums. */
    double read_seconds, decode_seconds, transform_seconds;
    /* For a URL. These count for the whole dataset, since it was opened. */
    uint64_t bytes_fetched, requests, retries;
    /* Reads of sample data that the cache folder could serve, and that it could not. */
    uint64_t cache_hits, cache_misses;
    /* For a GPU: what was copied to it, and the images that were decoded on the CPU instead. */
    uint64_t bytes_uploaded, decoded_on_cpu;
    /* The part of `wait_seconds` in which the host had done its share and the GPU had not. */
    double gpu_wait_seconds;
} dlpk_stats;

#define DLPK_STATS_INIT DLPK_OPTIONS_INIT_(dlpk_stats)

DLPK_API dlpk_status dlpk_loader_stats(const dlpk_loader *loader, dlpk_stats *out,
                                       dlpk_error *error);

/* With the option `trace`, writes what each thread did and when the caller waited, as Trace Event
 * JSON, which Perfetto opens. Of a long run it has the latest part. The threads go on meanwhile,
 * and the file appears only when it is complete. */
DLPK_API dlpk_status dlpk_loader_write_trace(dlpk_loader *loader, const char *path, bool overwrite,
                                             dlpk_error *error);

/* The next thing that the user should know although nothing failed, as one line, or NULL. Each
 * comes once, and is valid until the next call with this loader. Ask after dlpk_loader_create, and
 * again after the first batch of a pass. */
DLPK_API const char *dlpk_loader_warning(dlpk_loader *loader);

/* ---- GPUs ------------------------------------------------------------------------------------ */

/* A `stream` is a cudaStream_t or CUstream of the device's primary context, which the CUDA runtime
 * and PyTorch use too. NULL is the legacy default stream. A stream that was given to these calls
 * must exist until the loader's last dlpk_loader_next. See docs/gpu.md. */

/* How many GPUs this process can use; 0 without a driver. It starts the driver, which then does not
 * work in a child after fork(), but makes no context. */
DLPK_API int32_t dlpk_cuda_device_count(void);

/* Names the stream on which the caller uses the batches that it takes from now on; NULL at first.
 * dlpk_loader_next makes that stream wait until the batch is complete, so the caller queues its
 * work and releases the batch at once. The memory is written again only after that work.
 *
 * While the stream is being captured into a graph, dlpk_loader_next fails with DLPK_ERR_STATE and
 * nothing is lost. For a loader on the CPU this does nothing. */
DLPK_API dlpk_status dlpk_loader_set_stream(dlpk_loader *loader, void *stream, dlpk_error *error);

/* The same for one tensor and a further stream, on any thread and also after the loader's end: the
 * stream waits until the tensor is complete, and the memory's next use waits for what the stream
 * holds when the tensor is released. The memory must be the loader's own, not an allocator's. For
 * a tensor on the CPU this does nothing. */
DLPK_API dlpk_status dlpk_tensor_use_on(const dlpk_tensor *tensor, void *stream, dlpk_error *error);

/* Copies the first `size` bytes of a tensor on any device to the host, after waiting until it is
 * complete. It does not wait for work that the caller has queued on it. On a GPU the memory must be
 * the loader's own here too. */
DLPK_API dlpk_status dlpk_tensor_read(const dlpk_tensor *tensor, void *out, size_t size,
                                      dlpk_error *error);

typedef struct dlpk_kernel_time {
    const char *name; /* a kernel's, or "upload" */
    uint64_t launches;
    double seconds; /* on the GPU, for all the batches made so far */
} dlpk_kernel_time;

/* With the option `time_kernels`, fills `out` for each `position` from 0 until it returns false. */
DLPK_API bool dlpk_loader_kernel_time(const dlpk_loader *loader, size_t position,
                                      dlpk_kernel_time *out);

/* ---- Writing --------------------------------------------------------------------------------- */

typedef struct dlpk_writer dlpk_writer;

/* `type` is a kind such as "image", "class", "text" or "boxes", or plain numbers such as "int64"
 * and "float32[4,?]". docs/fields.md lists them all. */
typedef struct dlpk_field_spec {
    const char *name;
    const char *type;
    const char *group; /* see dlpk_field; NULL takes the default for the name and type */
} dlpk_field_spec;

typedef enum dlpk_encode {
    DLPK_ENCODE_KEEP = 0,     /* files as they came; pixels are stored raw */
    DLPK_ENCODE_BASELINE = 1, /* also puts progressive JPEGs on the fast path, without loss */
    DLPK_ENCODE_JPEG = 2,
    DLPK_ENCODE_WEBP = 3,
    DLPK_ENCODE_WEBP_LOSSLESS = 4,
    DLPK_ENCODE_RAW = 5,
} dlpk_encode;

typedef enum dlpk_exif { DLPK_EXIF_APPLY = 0, DLPK_EXIF_IGNORE = 1 } dlpk_exif;

/* How samples lie on disk. Their numbers are the order of adding either way. */
typedef enum dlpk_disk_order {
    DLPK_DISK_SHUFFLED = 0, /* mixes the classes in every chunk; spools beside the output first */
    DLPK_DISK_SOURCE = 1,
} dlpk_disk_order;

/* Start from DLPK_WRITER_OPTIONS_INIT. Zero is the default of every member. */
typedef struct dlpk_writer_options {
    size_t struct_size;
    const dlpk_field_spec *fields;
    size_t field_count;
    const char *const *classes;
    const int64_t *class_ids; /* see dlpk_class_id; may be NULL */
    size_t class_count;
    uint64_t seed;       /* of the order on disk */
    uint64_t max_pixels; /* an image; default 2^30 */
    dlpk_encode encode;
    uint32_t quality;  /* 1 to 100 wherever an image is encoded with loss; default 90 */
    uint32_t max_side; /* shrink images until their longer side is at most this */
    uint32_t min_side; /* shrink images until their shorter side is at most this */
    dlpk_exif exif;
    dlpk_disk_order order;
    bool overwrite; /* replace an existing file, at the moment when the new one is complete */
    const dlpk_metadata *metadata;
    size_t metadata_count;
} dlpk_writer_options;

#define DLPK_WRITER_OPTIONS_INIT DLPK_OPTIONS_INIT_(dlpk_writer_options)

DLPK_API dlpk_status dlpk_writer_create(const char *path, const dlpk_writer_options *options,
                                        dlpk_writer **out, dlpk_error *error);

/* The fields as the writer understood them, or NULL past the last. */
DLPK_API const dlpk_field *dlpk_writer_field_at(const dlpk_writer *writer, size_t field);

/* Adds a sample with one value for each field, in the fields' order, and checks that its images
 * decode. After DLPK_ERR_ARGUMENT, DLPK_ERR_CONTENT or DLPK_ERR_LIMIT the sample is left out and
 * the writer still works; any other failure is final. */
DLPK_API dlpk_status dlpk_writer_add(dlpk_writer *writer, const char *key, const dlpk_value *values,
                                     size_t value_count, dlpk_error *error);

/* Completes the file, syncs it and gives it its name, unless dlpk_set_wait_check gives it up. */
DLPK_API dlpk_status dlpk_writer_finish(dlpk_writer *writer, dlpk_error *error);

/* Without a dlpk_writer_finish that succeeded, this leaves nothing behind. */
DLPK_API void dlpk_writer_destroy(dlpk_writer *writer);

#ifdef __cplusplus
}
#endif

#endif
