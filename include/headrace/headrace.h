// The whole public API.
#pragma once

#include "headrace/array.h"
#include "headrace/copy.h"
#include "headrace/error.h"
#include "headrace/group.h"
#include "headrace/info.h"
#include "headrace/loader.h"
#include "headrace/pick.h"
#include "headrace/preview.h"
#include "headrace/resave.h"
#include "headrace/stream.h"
#include "headrace/text.h"
#include "headrace/trace.h"
#include "headrace/verify.h"
#include "headrace/views.h"
