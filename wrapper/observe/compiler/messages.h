/* Records the facts that only a step's messages depend on: the locale, and the kind of terminal. */
#pragma once

#include "wrapper/observe/compiler/inference.h"

/* Fails for a failure whose messages may be translated, since its cause cannot be told. */
bool messages_record(struct inference *inference, const struct capture *capture, bool succeeded);
