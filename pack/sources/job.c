#include "pack/sources/job.h"

#include "pack/sources/filtered.h"
#include "pack/sources/identity.h"
#include "pack/sources/images/foreign.h"

dlpk_status dlpk_job_init(dlpk_job *job, const dlpk_source *source,
                          const dlpk_build_options *options, dlpk_error *error)
{
    dlpk_writer_options *writer = &job->options.writer;
    dlpk_share share = options->share;
    job->source = source;
    job->options = *options;
    writer->fields = source->fields;
    writer->field_count = source->field_count;
    writer->classes = source->classes;
    writer->class_ids = source->class_ids;
    writer->class_count = source->class_count;
    writer->metadata = source->metadata;
    writer->metadata_count = source->metadata_count;
    DLPK_TRY(dlpk_prepare_schema(writer, &job->schema, error));
    if (options->filter)
        DLPK_TRY(dlpk_filter_create(options->filter, job->schema, &job->filter, error));
    job->file = (dlpk_format_writer_options){
        .order = writer->order == DLPK_DISK_SOURCE ? DLPK_WRITE_IN_SOURCE_ORDER : DLPK_WRITE_LISTED,
        .listing_count = dlpk_share_size(share, source->sample_count),
        .seed = writer->seed,
        .overwrite = writer->overwrite,
        .resumable = options->resumable,
        .resume = options->resume,
    };
    if (share.count > 0)
        job->file.part = (dlpk_part){dlpk_identify_set(source, job->schema, options), share.number,
                                     share.count, true};
    return dlpk_cpu_choose(&job->file.cpu, error);
}

void dlpk_job_free(dlpk_job *job)
{
    dlpk_filter_destroy(job->filter);
    dlpk_schema_destroy(job->schema);
}

dlpk_status dlpk_job_tools_init(const dlpk_job *job, dlpk_job_tools *tools, dlpk_error *error)
{
    tools->sample.frame.decides_exif = job->options.labels_decide_exif;
    tools->sample.max_pixels = job->options.writer.max_pixels;
    return dlpk_preparer_create(job->schema, &job->options.writer, &dlpk_foreign_images,
                                job->file.cpu, &tools->preparer, error);
}

void dlpk_job_tools_free(dlpk_job_tools *tools)
{
    dlpk_preparer_destroy(tools->preparer);
    dlpk_source_sample_free(&tools->sample);
}

dlpk_status dlpk_job_prepare(const dlpk_job *job, dlpk_job_tools *tools, uint64_t position,
                             dlpk_record *out, bool *wanted, dlpk_pack_counts *counts,
                             dlpk_error *error)
{
    uint64_t number = dlpk_share_number(job->options.share, position);
    dlpk_source_sample *sample = &tools->sample;
    *wanted = true;
    DLPK_TRY(job->filter
                 ? dlpk_source_read_filtered(job->source, number, job->filter, job->schema,
                                             job->options.writer.exif, sample, wanted, error)
                 : dlpk_source_read(job->source, number, sample, error));
    counts->filtered += !*wanted;
    if (!*wanted)
        return DLPK_OK;
    return dlpk_prepare(tools->preparer, sample->key, sample->values, &sample->frame,
                        sample->stored, out, counts, error);
}
