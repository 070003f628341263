#pragma once

#include "engine/journal/job_start.h"
#include "engine/journal/journal.h"

namespace headrace {

// Erases all in the store but the job's journal, its drafts and WriteIntent::spared, and notes that
// in the journal. That must have been saved with `clearing` set, so that a rerun finishes the
// erasing.
//
// All metadata is erased, and with `sync` durably so, before any chunk is. So no array can ever be
// opened with half of its chunks. It stops soon after another process has taken the job over.
void erase_old_contents(Store& store, const WriteIntent& intent, Journal& journal, bool sync,
                        Call& call);

}  // namespace headrace
