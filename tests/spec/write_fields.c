/* Writes the pack of tests/support/packs.h, which has every kind of field, to standard output:
 *
 *     write_fields SAMPLES
 */
#include "tests/support/packs.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    CHECK(argc == 2, "usage: write_fields SAMPLES");
    test_pack pack = {.count = strtoull(argv[1], NULL, 10)};
    dlpk_buffer file = test_read_file(test_pack_write("fields.dlpk", &pack));
    CHECK(fwrite(file.data, 1, file.size, stdout) == file.size, "cannot write");
    dlpk_buffer_free(&file);
    return 0;
}
