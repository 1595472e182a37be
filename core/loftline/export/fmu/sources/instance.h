/* What FMI 2 and FMI 3 share: an instance of a model that has no state, and is evaluated when an output is read. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config.h"

#if defined(_WIN32)
#define EXPORTED __declspec(dllexport)
#else
#define EXPORTED __attribute__((visibility("default")))
#endif

/* The standard fixes every signature, and a model with no state has no use for most arguments. */
#if defined(__GNUC__)
#pragma GCC diagnostic ignored "-Wunused-parameter"
#endif

/* Value references: the inputs from 0, then the values, the derivatives output by output, time, and `inside`. */
enum { VALUES = INPUTS, DERIVATIVES = VALUES + OUTPUTS, TIME = DERIVATIVES + OUTPUTS * INPUTS, INSIDE };
enum { MESSAGE_BYTES = 512 };

struct state {
    double reals[TIME + 1];
    int evaluated, code;
};

struct instance {
    struct state state;
    LOGGER logger;
    void *environment;
    const char *name;
};

/* Logs an error, as each version of the standard does it. Returns the status for an error. */
static STATUS fail(const struct instance *self, const char *message);

static STATUS reset(struct instance *self)
{
    static const double start[INPUTS] = START;
    memset(&self->state, 0, sizeof self->state);
    memcpy(self->state.reals, start, sizeof start);
    return OK;
}

static struct instance *create(const char *name, const char *token, LOGGER logger, void *environment)
{
    struct instance first = {.logger = logger, .environment = environment, .name = name ? name : ""}, *self;
    if (!token || strcmp(token, TOKEN)) {
        fail(&first, "modelDescription.xml is from another export than this binary");
        return NULL;
    }
    self = malloc(sizeof *self + strlen(first.name) + 1);
    if (!self) {
        fail(&first, "out of memory");
        return NULL;
    }
    *self = first;
    self->name = strcpy((char *)(self + 1), first.name);
    reset(self);
    return self;
}

static STATUS evaluate(struct instance *self)
{
    struct state *state = &self->state;
    char message[MESSAGE_BYTES] = "an output overflows, because an input is far beyond its range";
    if (!state->evaluated) {
        state->code = EVALUATE(state->reals, state->reals + VALUES, state->reals + DERIVATIVES);
        state->evaluated = 1;
    }
    if (state->code >= 0) {
        return OK;
    }
    for (int i = 0; i < INPUTS; i++) {
        if (!(state->reals[i] >= -LARGEST && state->reals[i] <= LARGEST)) {
            snprintf(message, sizeof message, "input %s is %g; it must be finite and within %g of zero",
                     INPUT_NAMES[i], state->reals[i], LARGEST);
        }
    }
    return fail(self, message);
}

static STATUS no_variables(const struct instance *self, size_t count)
{
    return count ? fail(self, "no such variable of that type can be read or set") : OK;
}

static STATUS unsupported(const struct instance *self)
{
    return fail(self, "modelDescription.xml does not offer this function");
}

static STATUS get_reals(struct instance *self, const REFERENCE *references, size_t count, double *values)
{
    for (size_t k = 0; k < count; k++) {
        if (references[k] > TIME) {
            return no_variables(self, 1);
        }
        if (references[k] >= VALUES && references[k] < TIME && evaluate(self) != OK) {
            return FAILED;
        }
        values[k] = self->state.reals[references[k]];
    }
    return OK;
}

static STATUS set_reals(struct instance *self, const REFERENCE *references, size_t count, const double *values)
{
    for (size_t k = 0; k < count; k++) {
        if (references[k] >= INPUTS) {
            return fail(self, "only inputs can be set");
        }
        self->state.reals[references[k]] = values[k];
        self->state.evaluated = 0;
    }
    return OK;
}

static STATUS get_flags(struct instance *self, const REFERENCE *references, size_t count, FLAG *values)
{
    for (size_t k = 0; k < count; k++) {
        if (references[k] != INSIDE) {
            return no_variables(self, 1);
        }
        if (evaluate(self) != OK) {
            return FAILED;
        }
        values[k] = self->state.code == 0;
    }
    return OK;
}

static STATUS set_time(struct instance *self, double now)
{
    self->state.reals[TIME] = now;
    return OK;
}

/* Overwrites *copy, or allocates it if it is null. */
static STATUS copy_state(const struct instance *self, const void *state, size_t size, void **copy)
{
    if (size != sizeof self->state) {
        return fail(self, "that state is not of this model's size");
    }
    if (!*copy && !(*copy = malloc(size))) {
        return fail(self, "out of memory");
    }
    memcpy(*copy, state, size);
    return OK;
}

static STATUS save_state(const struct instance *self, void **saved)
{
    return copy_state(self, &self->state, sizeof self->state, saved);
}

static STATUS restore_state(struct instance *self, const struct state *saved)
{
    self->state = *saved;
    return OK;
}

static STATUS free_state(void **saved)
{
    if (saved) {
        free(*saved);
        *saved = NULL;
    }
    return OK;
}

static STATUS put_size(size_t *size, size_t value)
{
    *size = value;
    return OK;
}
