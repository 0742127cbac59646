/* SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause */
/* Streams. */
#ifndef CUDA_DRIVER_STREAM_H
#define CUDA_DRIVER_STREAM_H

#include "context.h"
#include "queue.h"

/* Checks a stream's handle, and says where its work goes. */
CUresult stream_lane(CUstream handle, struct lane *lane);

#endif /* CUDA_DRIVER_STREAM_H */
