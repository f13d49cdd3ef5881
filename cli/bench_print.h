/* The benchmark's report on stdout. */
#ifndef DLPK_CLI_BENCH_PRINT_H
#define DLPK_CLI_BENCH_PRINT_H

#include "bench/bench.h"

void dlpk_bench_print_table(const dlpk_bench_options *options, const dlpk_bench_report *report);
void dlpk_bench_print_json(const dlpk_bench_options *options, const dlpk_bench_report *report);

#endif
