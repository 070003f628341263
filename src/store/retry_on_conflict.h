// Optimistic concurrency: read an object, merge, commit only if it is still the same, or try again.
#pragma once

#include <string_view>

#include "store/store.h"

namespace headrace {

// A local writer waits for a lock, which ends with its holder, so it may retry for ever. A remote
// writer, or a reader on any store, can only race again. Those throw ErrorKind::changed after
// losing very many times.
enum class Contender { writer, reader };

// Runs `attempt` until it returns true, with randomised exponential back-off. False means that
// another writer changed or held the object at `key` first, so each attempt must read it anew.
void retry_on_conflict(const Store& store, std::string_view key, Call& call,
                       FunctionRef<bool()> attempt, Contender contender = Contender::writer);

}  // namespace headrace
