/* FMI 2.0, for Model Exchange and Co-Simulation. An importer that compiles this supplies the standard's headers. */
#ifdef WITHOUT_FMI_HEADERS
#include <stddef.h>
typedef enum { fmi2OK, fmi2Discard = 2, fmi2Error } fmi2Status;
typedef int fmi2Type, fmi2StatusKind;
typedef void (*fmi2CallbackLogger)(void *, const char *, fmi2Status, const char *, const char *, ...);
typedef struct {
    fmi2CallbackLogger logger;
    void (*unused[3])(void);
    void *componentEnvironment;
} fmi2CallbackFunctions;
typedef struct {
    int flags[5];
    double time;
} fmi2EventInfo;
#define API EXPORTED
#else
#include "fmi2Functions.h"
#define API
#endif

#define STATUS fmi2Status
#define OK fmi2OK
#define FAILED fmi2Error
#define LOGGER fmi2CallbackLogger
#define REFERENCE unsigned
#define FLAG int
#include "instance.h"

static STATUS fail(const struct instance *self, const char *message)
{
    if (self->logger) {
        self->logger(self->environment, self->name, FAILED, "logStatusError", "%s", message);
    }
    return FAILED;
}

API const char *fmi2GetTypesPlatform(void) { return "default"; }
API const char *fmi2GetVersion(void) { return "2.0"; }
API STATUS fmi2SetDebugLogging(void *self, int on, size_t n, const char *const *categories) { return OK; }

API void *fmi2Instantiate(const char *name, fmi2Type type, const char *token, const char *resources,
                          const fmi2CallbackFunctions *callbacks, int visible, int logging)
{
    return callbacks ? create(name, token, callbacks->logger, callbacks->componentEnvironment) : NULL;
}

API void fmi2FreeInstance(void *self) { free(self); }
API STATUS fmi2SetupExperiment(void *self, int has_tolerance, double tolerance, double start, int has_stop, double stop)
{
    return set_time(self, start);
}
API STATUS fmi2EnterInitializationMode(void *self) { return OK; }
API STATUS fmi2ExitInitializationMode(void *self) { return OK; }
API STATUS fmi2Terminate(void *self) { return OK; }
API STATUS fmi2Reset(void *self) { return reset(self); }

API STATUS fmi2GetReal(void *self, const REFERENCE *at, size_t n, double *to) { return get_reals(self, at, n, to); }
API STATUS fmi2GetBoolean(void *self, const REFERENCE *at, size_t n, int *to) { return get_flags(self, at, n, to); }
API STATUS fmi2SetReal(void *self, const REFERENCE *at, size_t n, const double *x) { return set_reals(self, at, n, x); }

#define NO_VARIABLES(function, type) \
    API STATUS function(void *self, const REFERENCE *at, size_t n, type *values) { return no_variables(self, n); }
NO_VARIABLES(fmi2GetInteger, int)
NO_VARIABLES(fmi2GetString, const char *)
NO_VARIABLES(fmi2SetInteger, const int)
NO_VARIABLES(fmi2SetBoolean, const int)
NO_VARIABLES(fmi2SetString, const char *const)

API STATUS fmi2GetFMUstate(void *self, void **saved) { return save_state(self, saved); }
API STATUS fmi2SetFMUstate(void *self, void *saved) { return restore_state(self, saved); }
API STATUS fmi2FreeFMUstate(void *self, void **saved) { return free_state(saved); }
API STATUS fmi2SerializedFMUstateSize(void *self, void *saved, size_t *n) { return put_size(n, sizeof(struct state)); }
API STATUS fmi2SerializeFMUstate(void *self, void *saved, char *bytes, size_t n)
{
    return copy_state(self, saved, n, &(void *){bytes});
}
API STATUS fmi2DeSerializeFMUstate(void *self, const char *bytes, size_t n, void **saved)
{
    *saved = NULL;
    return copy_state(self, bytes, n, saved);
}
API STATUS fmi2GetDirectionalDerivative(void *self, const REFERENCE *unknown, size_t n_unknown, const REFERENCE *known,
                                        size_t n_known, const double *seed, double *result)
{
    return unsupported(self);
}

/* Model Exchange */
API STATUS fmi2EnterEventMode(void *self) { return OK; }
API STATUS fmi2NewDiscreteStates(void *self, fmi2EventInfo *event)
{
    memset(event, 0, sizeof *event);
    return OK;
}
API STATUS fmi2EnterContinuousTimeMode(void *self) { return OK; }
API STATUS fmi2CompletedIntegratorStep(void *self, int no_going_back, int *event, int *terminate)
{
    *event = *terminate = 0;
    return OK;
}
API STATUS fmi2SetTime(void *self, double now) { return set_time(self, now); }
API STATUS fmi2SetContinuousStates(void *self, const double *states, size_t n) { return OK; }
API STATUS fmi2GetDerivatives(void *self, double *derivatives, size_t n) { return OK; }
API STATUS fmi2GetEventIndicators(void *self, double *indicators, size_t n) { return OK; }
API STATUS fmi2GetContinuousStates(void *self, double *states, size_t n) { return OK; }
API STATUS fmi2GetNominalsOfContinuousStates(void *self, double *nominals, size_t n) { return OK; }

/* Co-Simulation */
API STATUS fmi2DoStep(void *self, double now, double step, int no_going_back) { return set_time(self, now + step); }
API STATUS fmi2CancelStep(void *self) { return unsupported(self); }
API STATUS fmi2SetRealInputDerivatives(void *self, const REFERENCE *at, size_t n, const int *order, const double *x)
{
    return unsupported(self);
}
API STATUS fmi2GetRealOutputDerivatives(void *self, const REFERENCE *at, size_t n, const int *order, double *to)
{
    return unsupported(self);
}

/* A step is never pending or discarded, so there is no status to ask for. */
#define NO_STATUS(function, type) \
    API STATUS function(void *self, const fmi2StatusKind kind, type *value) { return fmi2Discard; }
NO_STATUS(fmi2GetStatus, STATUS)
NO_STATUS(fmi2GetRealStatus, double)
NO_STATUS(fmi2GetIntegerStatus, int)
NO_STATUS(fmi2GetBooleanStatus, int)
NO_STATUS(fmi2GetStringStatus, const char *)
