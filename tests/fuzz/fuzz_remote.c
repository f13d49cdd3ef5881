/* The input is read as each kind of text that format/remote parses: a URL, a server's listing, and
 * an AWS profile file. Nothing is sent anywhere. */
#include "format/remote/aws_file.h"
#include "format/remote/markup.h"
#include "tests/fuzz/fuzz.h"
#include "tests/support/testing.h"

#define VARIABLE "DLPK_FUZZ_PROFILE"

static void check_sending(const dlpk_url *url)
{
    char *sent = dlpk_url_for_sending(url, TEST_ERROR);
    dlpk_url again = dlpk_url_split(sent);
    REQUIRE(again.login.size == 0, "a login is sent: %s", sent);
    for (const char *at = again.path.text; *at; at++)
        REQUIRE(*at > ' ' && *at < 0x7F, "a byte is not encoded: %s", sent);
    char *path = dlpk_url_decode(url->path, TEST_ERROR);
    char *sent_path = dlpk_url_decode(again.path, TEST_ERROR);
    REQUIRE(strcmp(*path ? path : "/", sent_path) == 0, "another path is sent: %s", sent);
    free(sent_path);
    free(path);
    free(sent);
}

static void read_url(const char *text)
{
    free(dlpk_url_name(text, TEST_ERROR));
    dlpk_buffer encoded = {0};
    CHECK_OK(dlpk_url_encode(&encoded, dlpk_piece_of(text), "/", TEST_ERROR));
    char *decoded = dlpk_url_decode(dlpk_piece_of((const char *)encoded.data), TEST_ERROR);
    REQUIRE(strcmp(decoded, text) == 0, "decoding does not undo encoding");
    free(decoded);
    dlpk_buffer_free(&encoded);
    if (!dlpk_is_url(text) || !fuzz_succeeded(dlpk_url_check(text, TEST_ERROR), &test_error))
        return;
    dlpk_url url = dlpk_url_split(text);
    REQUIRE(dlpk_url_same_site(&url, &url), "a site is not its own");
    if (!url.is_s3)
        check_sending(&url);
}

static void read_markup(dlpk_piece content)
{
    dlpk_piece rest = content, key, value;
    while ((value = dlpk_xml_next(&rest, "Contents")).text)
        free(dlpk_xml_decode(dlpk_xml_find(value, "Key"), TEST_ERROR));
    for (rest = content; (value = dlpk_html_next_link(&rest)).text;) {
        free(dlpk_xml_decode(value, TEST_ERROR));
        free(dlpk_url_decode(value, TEST_ERROR));
    }
    for (rest = content; dlpk_json_next_value(&rest, &key, &value);) {
        free(dlpk_json_decode(key, TEST_ERROR));
        free(dlpk_json_decode(value, TEST_ERROR));
    }
}

static void read_profile(const uint8_t *data, size_t size)
{
    if (!getenv(VARIABLE))
        setenv(VARIABLE, test_scratch_path("config"), 1);
    remove(getenv(VARIABLE));
    test_write_file(getenv(VARIABLE), data, size);
    dlpk_aws_file file = {0};
    if (fuzz_succeeded(dlpk_aws_file_read(&file, VARIABLE, "config", TEST_ERROR), &test_error)) {
        const char *value = dlpk_aws_file_get(&file, "profile", "a", "s3", "endpoint_url");
        REQUIRE(!value || dlpk_aws_file_has(&file, "profile", "a"), "a value has no section");
        value = dlpk_aws_file_get(&file, "", "default", "", "region");
        REQUIRE(!value || !strpbrk(value, "\r\n"), "a value has several lines");
    }
    dlpk_aws_file_free(&file);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = fuzz_text(data, size);
    read_url(text);
    free(text);
    read_markup(dlpk_markup_content(&(dlpk_buffer){(uint8_t *)data, size, size}));
    if (memchr(data, '[', size))
        read_profile(data, size);
    return 0;
}
