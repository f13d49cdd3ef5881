/* A bounded set of open descriptors that the files of a dataset share. A file gets one when it is
 * read, and keeps it until another file needs its slot. It takes no lock, so it survives fork(). */
#ifndef DLPK_FORMAT_DESCRIPTORS_H
#define DLPK_FORMAT_DESCRIPTORS_H

#include "base/error.h"

typedef struct dlpk_descriptors dlpk_descriptors;

/* `capacity` is at least 1. */
dlpk_status dlpk_descriptors_create(size_t capacity, dlpk_descriptors **out, dlpk_error *error);
void dlpk_descriptors_destroy(dlpk_descriptors *set);

/* A number for one more file, of at most 2^20. Up to `capacity` files never take each other's
 * slots. */
uint32_t dlpk_descriptors_enrol(dlpk_descriptors *set);

/* The file's descriptor, which stays open until it is given back, or -1 if it has none. */
int dlpk_descriptors_borrow(dlpk_descriptors *set, uint32_t file);
void dlpk_descriptors_give_back(dlpk_descriptors *set, uint32_t file);

/* Takes over a descriptor that the caller opened for want of one, and keeps or closes it. */
void dlpk_descriptors_offer(dlpk_descriptors *set, uint32_t file, int fd);

#endif
