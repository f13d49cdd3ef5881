/* A dataset is one or more open packs under one numbering. dlpk.h has dlpk_open and the counts;
 * this is what the other rooms need besides. format/cursor.h reads the samples. */
#ifndef DLPK_FORMAT_DATASET_H
#define DLPK_FORMAT_DATASET_H

#include "format/schema.h"
#include "format/summary.h"

/* Takes a part that `file` names as if it were a pack of its own. A folder or pattern must have
 * whole sets, as for dlpk_open. */
dlpk_status dlpk_dataset_open_alone(const char *file, const dlpk_open_options *options,
                                    dlpk_dataset **out, dlpk_error *error);

/* One more reference, which dlpk_close gives up. */
dlpk_dataset *dlpk_dataset_retain(dlpk_dataset *dataset);

/* The metadata in it is that of the first file. */
const dlpk_schema *dlpk_dataset_schema(const dlpk_dataset *dataset);

/* Summed over the files. The content id depends on all of them and on their order. */
const dlpk_summary *dlpk_dataset_summary(const dlpk_dataset *dataset);

/* Fills the members that concern URLs. */
void dlpk_dataset_count_traffic(const dlpk_dataset *dataset, dlpk_stats *stats);

size_t dlpk_dataset_file_count(const dlpk_dataset *dataset);
const char *dlpk_dataset_file_name(const dlpk_dataset *dataset, size_t file);
dlpk_part dlpk_dataset_file_part(const dlpk_dataset *dataset, size_t file);

/* Whether any of the files is read from a server. */
bool dlpk_dataset_is_remote(const dlpk_dataset *dataset);

/* One of those files; see format/volume.h. */
typedef struct dlpk_volume dlpk_volume;

const dlpk_volume *dlpk_dataset_volume(const dlpk_dataset *dataset, size_t file);

/* The file that holds sample `index`, which must exist, and the sample's number within it. */
const dlpk_volume *dlpk_dataset_locate(const dlpk_dataset *dataset, uint64_t index,
                                       uint64_t *number);
size_t dlpk_dataset_file_of(const dlpk_dataset *dataset, uint64_t index);

/* The inverse: the dataset's number for sample `number` of a file. */
uint64_t dlpk_dataset_index(const dlpk_dataset *dataset, size_t file, uint64_t number);

#define dlpk_fail_foreign_part(name, other, error)                                                 \
    dlpk_fail(error, DLPK_ERR_ARGUMENT,                                                            \
              "%s: this part is from another build than %s; move one of them away", name, other)
#define dlpk_fail_doubled_part(name, number, other, error)                                         \
    dlpk_fail(error, DLPK_ERR_ARGUMENT, "%s: part %u is there twice, also as %s; leave one out",   \
              name, number, other)

#endif
