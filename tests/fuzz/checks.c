#include "base/text.h"
#include "tests/fuzz/fuzz.h"

char *fuzz_text(const uint8_t *data, size_t size)
{
    char *text = strndup(size ? (const char *)data : "", size);
    REQUIRE(text, "out of memory");
    return text;
}

bool fuzz_succeeded(dlpk_status status, const dlpk_error *error)
{
    if (status == DLPK_OK)
        return true;
    const char *message = error->message;
    size_t size = strnlen(message, sizeof error->message);
    REQUIRE(size > 0 && size < sizeof error->message, "status %d has no message", status);
    REQUIRE(status == error->status, "status %d, but %d in: %s", status, error->status, message);
    REQUIRE(dlpk_utf8_valid(message, size), "not UTF-8: %s", message);
    for (size_t i = 0; i < size; i++)
        REQUIRE((uint8_t)message[i] >= ' ' && message[i] != 0x7F, "a control byte in: %s", message);
    return false;
}
