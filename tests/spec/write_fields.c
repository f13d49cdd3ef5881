/* Writes the pack of tests/support/packs.h, which has every kind of field, to standard output:
 *
 *     write_fields SAMPLES [PART PARTS INTERLEAVED]
 *
 * The samples of part P have the positions from 100 P on.
 */
#include "tests/support/packs.h"

#include <stdio.h>

int main(int argc, char **argv)
{
    CHECK(argc == 2 || argc == 5, "usage: write_fields SAMPLES [PART PARTS INTERLEAVED]");
    test_pack pack = {.count = strtoull(argv[1], NULL, 10)};
    if (argc == 5) {
        pack.options.part = (dlpk_part){.set = 7,
                                        .number = (uint32_t)strtoul(argv[2], NULL, 10),
                                        .count = (uint32_t)strtoul(argv[3], NULL, 10),
                                        .interleaved = argv[4][0] == '1'};
        pack.first = 100 * (uint64_t)pack.options.part.number;
    }
    dlpk_buffer file = test_read_file(test_pack_write("fields.dlpk", &pack));
    CHECK(fwrite(file.data, 1, file.size, stdout) == file.size, "cannot write");
    dlpk_buffer_free(&file);
    return 0;
}
