/* Loaders with each kind of order, which deliver only the numbers of their samples. */
#ifndef DLPK_TESTS_FUZZ_ORDERS_H
#define DLPK_TESTS_FUZZ_ORDERS_H

#include "dlpk.h"

enum { FUZZ_ORDERS = 8 };

dlpk_loader *fuzz_order_open(unsigned choice);

#endif
