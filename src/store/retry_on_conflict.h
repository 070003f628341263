// Optimistic concurrency: read an object, merge, commit only if it is still the same, or try again.
#pragma once

#include <string_view>

#include "store/store.h"

namespace headrace {

// Who is retrying. A local writer competes for a lock, which is released at the latest when its
// holder dies, so it retries without limit. A remote writer, or a reader on any store, can only
// race again, so it throws ErrorKind::changed after losing very many times.
enum class Contender { writer, reader };

// Runs `attempt` until it returns true, with randomised exponential backoff. It returns false if
// another writer changed or locked the object at `key` first, so each attempt must read it again.
void retry_on_conflict(const Store& store, std::string_view key, Call& call,
                       FunctionRef<bool()> attempt, Contender contender = Contender::writer);

}  // namespace headrace
