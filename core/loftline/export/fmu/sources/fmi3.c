/* FMI 3.0, for Model Exchange and Co-Simulation. An importer that compiles this supplies the standard's headers. */
#ifdef WITHOUT_FMI_HEADERS
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
typedef enum { fmi3OK, fmi3Error = 3 } fmi3Status;
typedef int fmi3DependencyKind, fmi3IntervalQualifier;
typedef void (*fmi3LogMessageCallback)(void *, fmi3Status, const char *, const char *);
typedef void (*fmi3IntermediateUpdateCallback)(void), (*fmi3ClockUpdateCallback)(void);
typedef void (*fmi3LockPreemptionCallback)(void), (*fmi3UnlockPreemptionCallback)(void);
#define API EXPORTED
#else
#include "fmi3Functions.h"
#define API
#endif

#define STATUS fmi3Status
#define OK fmi3OK
#define FAILED fmi3Error
#define LOGGER fmi3LogMessageCallback
#define REFERENCE uint32_t
#define FLAG bool
#include "instance.h"

/* The first arguments of every function that takes a list of variables. */
#define VARIABLES void *self, const REFERENCE *at, size_t n

static STATUS fail(const struct instance *self, const char *message)
{
    if (self->logger) {
        self->logger(self->environment, FAILED, "logStatusError", message);
    }
    return FAILED;
}

static STATUS miscounted(const struct instance *self)
{
    return fail(self, "every variable is a scalar, so there must be as many values as value references");
}

API const char *fmi3GetVersion(void) { return "3.0"; }
API STATUS fmi3SetDebugLogging(void *self, bool on, size_t n, const char *const *categories) { return OK; }

API void *fmi3InstantiateModelExchange(const char *name, const char *token, const char *resources, bool visible,
                                       bool logging, void *environment, LOGGER logger)
{
    return create(name, token, logger, environment);
}
API void *fmi3InstantiateCoSimulation(const char *name, const char *token, const char *resources, bool visible,
                                      bool logging, bool events, bool early_return, const REFERENCE *intermediate,
                                      size_t n, void *environment, LOGGER logger, fmi3IntermediateUpdateCallback update)
{
    return create(name, token, logger, environment);
}
API void *fmi3InstantiateScheduledExecution(const char *name, const char *token, const char *resources, bool visible,
                                            bool logging, void *environment, LOGGER logger,
                                            fmi3ClockUpdateCallback update, fmi3LockPreemptionCallback lock,
                                            fmi3UnlockPreemptionCallback unlock)
{
    unsupported(&(struct instance){.logger = logger, .environment = environment});
    return NULL;
}

API void fmi3FreeInstance(void *self) { free(self); }
API STATUS fmi3EnterInitializationMode(void *self, bool has_tolerance, double tolerance, double start, bool has_stop,
                                       double stop)
{
    return set_time(self, start);
}
API STATUS fmi3ExitInitializationMode(void *self) { return OK; }
API STATUS fmi3EnterEventMode(void *self) { return OK; }
API STATUS fmi3Terminate(void *self) { return OK; }
API STATUS fmi3Reset(void *self) { return reset(self); }

API STATUS fmi3GetFloat64(VARIABLES, double *to, size_t m) { return m == n ? get_reals(self, at, n, to) : miscounted(self); }
API STATUS fmi3GetBoolean(VARIABLES, bool *to, size_t m) { return m == n ? get_flags(self, at, n, to) : miscounted(self); }
API STATUS fmi3SetFloat64(VARIABLES, const double *x, size_t m)
{
    return m == n ? set_reals(self, at, n, x) : miscounted(self);
}

#define NO_VARIABLES(function, ...) API STATUS function(VARIABLES, __VA_ARGS__) { return no_variables(self, n); }
#define NO_TYPE(get, set, type) NO_VARIABLES(get, type *to, size_t m) NO_VARIABLES(set, type const *x, size_t m)
NO_TYPE(fmi3GetFloat32, fmi3SetFloat32, float)
NO_TYPE(fmi3GetInt8, fmi3SetInt8, int8_t)
NO_TYPE(fmi3GetUInt8, fmi3SetUInt8, uint8_t)
NO_TYPE(fmi3GetInt16, fmi3SetInt16, int16_t)
NO_TYPE(fmi3GetUInt16, fmi3SetUInt16, uint16_t)
NO_TYPE(fmi3GetInt32, fmi3SetInt32, int32_t)
NO_TYPE(fmi3GetUInt32, fmi3SetUInt32, uint32_t)
NO_TYPE(fmi3GetInt64, fmi3SetInt64, int64_t)
NO_TYPE(fmi3GetUInt64, fmi3SetUInt64, uint64_t)
NO_TYPE(fmi3GetString, fmi3SetString, const char *)
NO_VARIABLES(fmi3SetBoolean, const bool *x, size_t m)
NO_VARIABLES(fmi3GetBinary, size_t *sizes, const uint8_t **to, size_t m)
NO_VARIABLES(fmi3SetBinary, const size_t *sizes, const uint8_t *const *x, size_t m)
NO_VARIABLES(fmi3GetClock, bool *to)
NO_VARIABLES(fmi3SetClock, const bool *x)
NO_VARIABLES(fmi3GetIntervalDecimal, double *intervals, fmi3IntervalQualifier *qualifiers)
NO_VARIABLES(fmi3GetIntervalFraction, uint64_t *counters, uint64_t *resolutions, fmi3IntervalQualifier *qualifiers)
NO_VARIABLES(fmi3GetShiftDecimal, double *shifts)
NO_VARIABLES(fmi3GetShiftFraction, uint64_t *counters, uint64_t *resolutions)
NO_VARIABLES(fmi3SetIntervalDecimal, const double *intervals)
NO_VARIABLES(fmi3SetIntervalFraction, const uint64_t *counters, const uint64_t *resolutions)
NO_VARIABLES(fmi3SetShiftDecimal, const double *shifts)
NO_VARIABLES(fmi3SetShiftFraction, const uint64_t *counters, const uint64_t *resolutions)

API STATUS fmi3GetFMUState(void *self, void **saved) { return save_state(self, saved); }
API STATUS fmi3SetFMUState(void *self, void *saved) { return restore_state(self, saved); }
API STATUS fmi3FreeFMUState(void *self, void **saved) { return free_state(saved); }
API STATUS fmi3SerializedFMUStateSize(void *self, void *saved, size_t *n) { return put_size(n, sizeof(struct state)); }
API STATUS fmi3SerializeFMUState(void *self, void *saved, uint8_t *bytes, size_t n)
{
    return copy_state(self, saved, n, &(void *){bytes});
}
API STATUS fmi3DeserializeFMUState(void *self, const uint8_t *bytes, size_t n, void **saved)
{
    *saved = NULL;
    return copy_state(self, bytes, n, saved);
}

#define UNSUPPORTED(function, ...) API STATUS function(__VA_ARGS__) { return unsupported(self); }
UNSUPPORTED(fmi3GetNumberOfVariableDependencies, void *self, REFERENCE at, size_t *n)
UNSUPPORTED(fmi3GetVariableDependencies, void *self, REFERENCE at, size_t *elements, REFERENCE *known,
            size_t *known_elements, fmi3DependencyKind *kinds, size_t n)
UNSUPPORTED(fmi3GetDirectionalDerivative, VARIABLES, const REFERENCE *known, size_t n_known, const double *seed,
            size_t n_seed, double *result, size_t n_result)
UNSUPPORTED(fmi3GetAdjointDerivative, VARIABLES, const REFERENCE *known, size_t n_known, const double *seed,
            size_t n_seed, double *result, size_t n_result)
UNSUPPORTED(fmi3GetOutputDerivatives, VARIABLES, const int32_t *orders, double *to, size_t m)
UNSUPPORTED(fmi3EnterConfigurationMode, void *self)
UNSUPPORTED(fmi3ExitConfigurationMode, void *self)
UNSUPPORTED(fmi3ActivateModelPartition, void *self, REFERENCE at, double now)

API STATUS fmi3EvaluateDiscreteStates(void *self) { return OK; }
API STATUS fmi3UpdateDiscreteStates(void *self, bool *again, bool *terminate, bool *new_nominals, bool *new_states,
                                    bool *has_event, double *event_time)
{
    *again = *terminate = *new_nominals = *new_states = *has_event = false;
    *event_time = 0.0;
    return OK;
}

/* Model Exchange */
API STATUS fmi3EnterContinuousTimeMode(void *self) { return OK; }
API STATUS fmi3CompletedIntegratorStep(void *self, bool no_going_back, bool *event, bool *terminate)
{
    *event = *terminate = false;
    return OK;
}
API STATUS fmi3SetTime(void *self, double now) { return set_time(self, now); }
API STATUS fmi3SetContinuousStates(void *self, const double *states, size_t n) { return OK; }
API STATUS fmi3GetContinuousStateDerivatives(void *self, double *derivatives, size_t n) { return OK; }
API STATUS fmi3GetEventIndicators(void *self, double *indicators, size_t n) { return OK; }
API STATUS fmi3GetContinuousStates(void *self, double *states, size_t n) { return OK; }
API STATUS fmi3GetNominalsOfContinuousStates(void *self, double *nominals, size_t n) { return OK; }
API STATUS fmi3GetNumberOfEventIndicators(void *self, size_t *n) { return put_size(n, 0); }
API STATUS fmi3GetNumberOfContinuousStates(void *self, size_t *n) { return put_size(n, 0); }

/* Co-Simulation */
API STATUS fmi3EnterStepMode(void *self) { return OK; }
API STATUS fmi3DoStep(void *self, double now, double step, bool no_going_back, bool *event, bool *terminate,
                      bool *early_return, double *reached)
{
    *event = *terminate = *early_return = false;
    return set_time(self, *reached = now + step);
}
