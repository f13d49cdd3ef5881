#include "format/remote/refusal.h"

#include <stdio.h>
#include <string.h>

#include "format/remote/markup.h"
#include "format/remote/waiting.h"

typedef struct known_code {
    const char *code;
    int number;
    const char *meaning;
} known_code;

/* Of a store's reply only these codes are repeated: the rest of it quotes keys and tokens. */
static const known_code known_codes[] = {
    {"NoSuchBucket", ENOENT, "there is no such bucket; check its name and the endpoint"},
    {"InvalidAccessKeyId", EACCES,
     "the server does not know the access key; check it and the endpoint"},
    {"SignatureDoesNotMatch", EACCES,
     "the signature was refused; check the secret key, or the signed URL"},
    {"ExpiredToken", EACCES,
     "the session has expired; log in again, and use a credential_process for long runs"},
    {"TokenRefreshRequired", EACCES, "the session has expired; log in again"},
    {"InvalidToken", EACCES, "the session token was refused; log in again"},
    {"RequestTimeTooSkewed", EACCES, "this machine's clock is far from the server's; set it"},
    {"InvalidObjectState", EIO, "the object is archived; restore it first"},
    {"AuthorizationHeaderMalformed", EACCES,
     "the signature names the wrong region; set AWS_REGION"},
    {"IllegalLocationConstraintException", EIO, "the bucket is in another region; set AWS_REGION"},
    {"PermanentRedirect", EIO,
     "the bucket is at another endpoint; check AWS_REGION and AWS_ENDPOINT_URL"},
};

static dlpk_piece code_of(const dlpk_reply *reply)
{
    return dlpk_xml_find(dlpk_piece_of(reply->text), "Code");
}

bool dlpk_refusal_is_expiry(const dlpk_reply *reply)
{
    dlpk_piece code = code_of(reply);
    return dlpk_piece_is(code, "ExpiredToken") || dlpk_piece_is(code, "TokenRefreshRequired") ||
           dlpk_piece_is(code, "InvalidToken") || dlpk_piece_is(code, "InvalidAccessKeyId");
}

/* AWS's own clients try again after these, whatever the status. */
static bool is_passing(dlpk_piece code)
{
    static const char *const codes[] = {"RequestTimeout", "SlowDown", "RequestLimitExceeded",
                                        "BandwidthLimitExceeded", "PriorRequestNotComplete"};
    for (size_t i = 0; i < DLPK_COUNT(codes); i++) {
        if (dlpk_piece_is(code, codes[i]))
            return true;
    }
    return memmem(code.text, code.size, "Throttl", 7) != NULL;
}

static known_code interpret(const dlpk_reply *reply, const dlpk_aws_keys *keys)
{
    for (size_t i = 0; i < DLPK_COUNT(known_codes); i++) {
        if (dlpk_piece_is(code_of(reply), known_codes[i].code))
            return known_codes[i];
    }
    long status = reply->status;
    if (status == 404 || status == 410)
        return (known_code){NULL, ENOENT, "not found; check the URL, and end a folder's with /"};
    if (status == 407)
        return (known_code){NULL, EACCES, "the proxy refused access; check its password"};
    if (status != 401 && status != 403)
        return (known_code){NULL, EIO,
                            reply->may_pass ? "the server is failing or overloaded; try again later"
                                            : "the server refused the request; check the URL"};
    if (!keys)
        return (known_code){NULL, EACCES,
                            "access was refused; check the password, or whether a signed URL has "
                            "expired"};
    return (known_code){NULL, EACCES,
                        keys->id ? "access was refused, or there is no such object; check the name "
                                   "and the permissions"
                                 : "access without credentials was refused; set AWS_ACCESS_KEY_ID "
                                   "and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE. An instance's or "
                                   "container's role is used only through a credential_process"};
}

dlpk_status dlpk_refusal_explain(dlpk_reply *reply, const dlpk_aws_keys *keys, dlpk_error *error)
{
    long status = reply->status;
    reply->may_pass = status == 408 || status == 429 || (status >= 500 && status != 501) ||
                      is_passing(code_of(reply));
    known_code found = interpret(reply, keys);
    bool names_keys = found.number == EACCES && keys && keys->id;
    return dlpk_fail_remote(error, found.number, "%s (HTTP %ld%s%s%s%s)", found.meaning, status,
                            found.code ? " " : "", found.code ? found.code : "",
                            names_keys ? ", with the keys from " : "",
                            names_keys ? keys->origin : "");
}
