#include "format/remote/s3.h"

#include <stdio.h>
#include <string.h>

#include "format/remote/aws_profile.h"
#include "format/remote/settings.h"

#define HOST_LABEL "abcdefghijklmnopqrstuvwxyz0123456789-"

enum { LONGEST_LABEL = 63 };

typedef struct dlpk_bucket_home {
    struct dlpk_bucket_home *next;
    char region[LONGEST_LABEL + 1];
    char bucket[];
} bucket_home;

static bool is_label(dlpk_piece text, const char *others)
{
    for (size_t i = 0; i < text.size; i++) {
        if (!text.text[i] || !(strchr(HOST_LABEL, text.text[i]) || strchr(others, text.text[i])))
            return false;
    }
    return text.size > 0 && text.size <= LONGEST_LABEL;
}

/* A region becomes part of a host's name and of a header. Other stores than AWS use capitals. */
static bool is_region(dlpk_piece text)
{
    return is_label(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_");
}

static dlpk_status find_endpoint(const dlpk_aws_profile *profile, const char **out,
                                 dlpk_error *error)
{
    *out = NULL;
    if (dlpk_aws_is_on(dlpk_aws_setting(profile, "AWS_IGNORE_CONFIGURED_ENDPOINT_URLS", "",
                                        "ignore_configured_endpoint_urls")))
        return DLPK_OK;
    if ((*out = dlpk_variable("AWS_ENDPOINT_URL_S3")) || (*out = dlpk_variable("AWS_ENDPOINT_URL")))
        return DLPK_OK;
    const char *services = dlpk_aws_setting(profile, NULL, "", "services");
    if (services && !dlpk_aws_file_has(&profile->config, "services", services))
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "%s has no [services %s], which profile '%s' names; add it",
                         profile->config.path, services, profile->name);
    if (services)
        *out = dlpk_aws_file_get(&profile->config, "services", services, "s3", "endpoint_url");
    if (!*out)
        *out = dlpk_aws_setting(profile, NULL, "", "endpoint_url");
    /* The form of a much used plug-in, which many stores' guides still show. */
    if (!*out)
        *out = dlpk_aws_setting(profile, NULL, "s3", "endpoint_url");
    return DLPK_OK;
}

static dlpk_status set_endpoint(dlpk_s3 *s3, const char *text, dlpk_error *error)
{
    dlpk_url url = dlpk_is_url(text) ? dlpk_url_split(text) : (dlpk_url){.is_s3 = true};
    if (url.is_s3 || url.login.size || url.query.size || dlpk_url_check(text, NULL) != DLPK_OK)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "the S3 endpoint is not of the form https://HOST[:PORT]; check "
                         "AWS_ENDPOINT_URL_S3, AWS_ENDPOINT_URL and the profile's endpoint_url");
    if (!(s3->endpoint = dlpk_url_for_sending(&url, error)))
        return DLPK_ERR_MEMORY;
    for (char *end = strchr(s3->endpoint, '\0'); end[-1] == '/';)
        *--end = '\0';
    return DLPK_OK;
}

static dlpk_status configure(dlpk_s3 *s3, const dlpk_aws_profile *profile, dlpk_error *error)
{
    const char *endpoint, *region = dlpk_variable("AWS_REGION");
    DLPK_TRY(find_endpoint(profile, &endpoint, error));
    if (endpoint)
        DLPK_TRY(set_endpoint(s3, endpoint, error));
    if (!region)
        region = dlpk_aws_setting(profile, "AWS_DEFAULT_REGION", "", "region");
    if (!region || strcmp(region, "aws-global") == 0)
        region = "us-east-1";
    if (!is_region(dlpk_piece_of(region)))
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "'%s' is no AWS region; write it like eu-west-1, in AWS_REGION or the "
                         "profile",
                         region);
    const char *style = dlpk_aws_setting(profile, NULL, "s3", "addressing_style");
    s3->wants_path_style = style && strcmp(style, "path") == 0;
    s3->wants_virtual_style = style && strcmp(style, "virtual") == 0;
    if (style && !s3->wants_path_style && !s3->wants_virtual_style && strcmp(style, "auto") != 0)
        return dlpk_fail(error, DLPK_ERR_ARGUMENT,
                         "the addressing_style of profile '%s' is '%s'; use auto, path or virtual",
                         profile->name, style);
    s3->uses_fips =
        dlpk_aws_is_on(dlpk_aws_setting(profile, "AWS_USE_FIPS_ENDPOINT", "", "use_fips_endpoint"));
    s3->uses_dualstack = dlpk_aws_is_on(
        dlpk_aws_setting(profile, "AWS_USE_DUALSTACK_ENDPOINT", "", "use_dualstack_endpoint"));
    const char *ca_file = dlpk_aws_setting(profile, "AWS_CA_BUNDLE", "", "ca_bundle");
    if (ca_file && !(s3->ca_file = dlpk_strdup(ca_file, error)))
        return DLPK_ERR_MEMORY;
    s3->region = dlpk_strdup(region, error);
    return s3->region ? DLPK_OK : DLPK_ERR_MEMORY;
}

dlpk_status dlpk_s3_create(dlpk_s3 **out, dlpk_error *error)
{
    dlpk_s3 *s3 = dlpk_alloc_zeroed(1, sizeof *s3, error);
    dlpk_aws_profile profile = {0};
    dlpk_status status = s3 ? dlpk_aws_profile_read(&profile, error) : DLPK_ERR_MEMORY;
    if (status == DLPK_OK)
        status = configure(s3, &profile, error);
    dlpk_aws_profile_free(&profile);
    if (status == DLPK_OK)
        *out = s3;
    else
        dlpk_s3_destroy(s3);
    return status;
}

void dlpk_s3_destroy(dlpk_s3 *s3)
{
    if (!s3)
        return;
    for (bucket_home *home = s3->homes, *next; home; home = next) {
        next = home->next;
        free(home);
    }
    dlpk_keyring_free(&s3->keyring);
    free(s3->endpoint);
    free(s3->region);
    free(s3->ca_file);
    free(s3);
}

const char *dlpk_s3_region(const dlpk_s3 *s3, dlpk_piece bucket)
{
    for (const bucket_home *home = s3->homes; home; home = home->next) {
        if (dlpk_piece_is(bucket, home->bucket))
            return home->region;
    }
    return s3->region;
}

bool dlpk_s3_learn_region(dlpk_s3 *s3, dlpk_piece bucket, dlpk_piece region)
{
    if (dlpk_piece_is(region, dlpk_s3_region(s3, bucket)))
        return true;
    bucket_home *home =
        is_region(region) ? dlpk_alloc_zeroed(1, sizeof *home + bucket.size + 1, NULL) : NULL;
    if (!home)
        return false;
    memcpy(home->region, region.text, region.size);
    memcpy(home->bucket, bucket.text, bucket.size);
    home->next = s3->homes;
    while (!atomic_compare_exchange_weak(&s3->homes, &home->next, home))
        continue;
    return true;
}

/* A dot in the bucket would not match the server's wildcard certificate. */
static bool goes_into_host(const dlpk_s3 *s3, const dlpk_url *endpoint, dlpk_piece bucket)
{
    bool is_numeric = *endpoint->host.text == '[' ||
                      strspn(endpoint->host.text, "0123456789.:") >= endpoint->host.size;
    return (s3->wants_virtual_style || (!s3->endpoint && !s3->wants_path_style)) && !is_numeric &&
           is_label(bucket, dlpk_piece_is(endpoint->scheme, "http") ? "." : "") &&
           bucket.size >= 3 && *bucket.text != '-' && bucket.text[bucket.size - 1] != '-';
}

static const char *domain_of(const char *region)
{
    if (strncmp(region, "cn-", 3) == 0)
        return "amazonaws.com.cn";
    return strncmp(region, "eusc-", 5) == 0 ? "amazonaws.eu" : "amazonaws.com";
}

char *dlpk_s3_address(const dlpk_s3 *s3, const dlpk_url *url, const char *region, const char *query,
                      dlpk_error *error)
{
    char usual[128];
    snprintf(usual, sizeof usual, "https://s3%s%s.%.63s.%s", s3->uses_fips ? "-fips" : "",
             s3->uses_dualstack ? ".dualstack" : "", region, domain_of(region));
    const char *base = s3->endpoint ? s3->endpoint : usual;
    dlpk_url endpoint = dlpk_url_split(base);
    bool is_virtual = goes_into_host(s3, &endpoint, url->host);
    dlpk_buffer path = {0};
    dlpk_piece key = url->path.size > 1 ? url->path : dlpk_piece_of(is_virtual ? "/" : "");
    if (dlpk_url_encode(&path, key, "/", error) != DLPK_OK)
        return NULL;
    const char *encoded = (const char *)path.data;
    char *address =
        is_virtual ? dlpk_format(error, "%.*s://%.*s.%s%s%s", DLPK_PIECE(endpoint.scheme),
                                 DLPK_PIECE(url->host), endpoint.host.text, encoded, query)
                   : dlpk_format(error, "%s/%.*s%s%s", base, DLPK_PIECE(url->host), encoded, query);
    dlpk_buffer_free(&path);
    return address;
}
