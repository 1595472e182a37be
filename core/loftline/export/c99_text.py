"""The text of the C export. A model fills in only numbers, escaped names and a checked prefix."""

from string import Template

HEADER = Template("""\
/* Version $version of a Loftline model. C99, with no library, allocation, recursion or state.
 *
 * Inputs, with their ranges:
$input_list
 * Outputs:
$output_list
 */
#ifndef ${NAME}_LOFTLINE_H
#define ${NAME}_LOFTLINE_H

#define ${NAME}_INPUTS $inputs
#define ${NAME}_OUTPUTS $outputs

#define ${NAME}_INSIDE 0       /* every input is within its range */
#define ${NAME}_OUTSIDE 1      /* some input is not, and the splines went on along their tangents */
#define ${NAME}_BAD_INPUT (-1) /* an input is NaN, infinite or beyond $largest; nothing was written */
#define ${NAME}_OVERFLOW (-2)  /* a result is not finite; nothing was written */

#ifdef __cplusplus
extern "C" {
#endif

/* In UTF-8. */
extern const char *const ${name}_input_names[${NAME}_INPUTS];
extern const char *const ${name}_output_names[${NAME}_OUTPUTS];

/* jacobian[o * ${NAME}_INPUTS + i] is the derivative of value[o] by x[i]. Pass a null pointer to do without it.
 * Returns one of the four codes above. */
int ${name}_evaluate(const double *x, double *value, double *jacobian);

/* Compares this build with Loftline's own results at $checks points. Returns how many of them differ. */
int ${name}_self_test(void);

#ifdef __cplusplus
}
#endif

#endif
""")

SOURCE = Template("""\
/* Version $version of a Loftline model:
 *
 *     value[o] = affine[o][0] + the sum of affine[o][1 + i] * (x[i] - centre[i]) + the sum of output o's terms
 *     term     = the product of its multipliers * a tensor-product B-spline
 */
#include "$name.h"

#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "-ffast-math would remove the checks for NaN; add -fno-finite-math-only"
#endif

enum { INPUTS = $inputs, OUTPUTS = $outputs, AXES = $axis_count, TERMS = $term_count, CHECKS = $checks };
enum { MAX_ORDER = $max_order, MAX_RANK = $max_rank, MAX_MULTIPLIERS = $max_multipliers };

struct range { double low, high, centre; };
struct axis { int input, order, step; long cells, first_knot, first_polynomial; };
struct term {
    int output, rank, multipliers;
    long first_coefficient;
    int axis[MAX_RANK];
    long stride[MAX_RANK];
    int multiplier[MAX_MULTIPLIERS];
};
/* The B-splines that are not zero at a point, from the first one on. */
struct basis { long first; double value[MAX_ORDER], slope[MAX_ORDER]; };

const char *const ${name}_input_names[${NAME}_INPUTS] = $input_names;
const char *const ${name}_output_names[${NAME}_OUTPUTS] = $output_names;

/* Widened by rounding error. */
static const struct range ranges[INPUTS] = $ranges;
static const double affine[OUTPUTS][1 + INPUTS] = $affine;

/* These five each end with a spare entry, as C has no empty array. */
static const struct axis axes[] = $axes;
static const struct term terms[] = $terms;
static const double knots[] = $knots;
/* For each cell: its middle, then its B-splines' coefficients for each power of the distance from there. */
static const double polynomials[] = $polynomials;
static const double coefficients[] = $coefficients;

/* For each output: its value, then its derivatives. */
static const double check_x[CHECKS][INPUTS] = $check_x;
static const double check_result[CHECKS][OUTPUTS][1 + INPUTS] = $check_result;
static const double check_tolerance[OUTPUTS][1 + INPUTS] = $check_tolerance;

/* False for NaN. */
static int within(double number, double limit)
{
    return number >= -limit && number <= limit;
}

static void locate(const struct axis *axis, double x, struct basis *basis)
{
    const double *edges = knots + axis->first_knot;
    const double nearest = x < edges[0] ? edges[0] : x > edges[axis->cells] ? edges[axis->cells] : x;
    const int order = axis->order;
    long cell = 0;
    for (long remaining = axis->cells; remaining > 1; remaining -= remaining / 2) {
        if (nearest >= edges[cell + remaining / 2]) {
            cell += remaining / 2;
        }
    }
    const double *middle = polynomials + axis->first_polynomial + cell * (1 + order * order);
    const double offset = nearest - *middle;
    basis->first = cell * axis->step;
    for (int k = 0; k < order; k++) {
        double value = 0.0, slope = 0.0;
        for (int power = order - 1; power >= 0; power--) {
            slope = slope * offset + value;
            value = value * offset + middle[1 + power * order + k];
        }
        basis->value[k] = value + slope * (x - nearest);
        basis->slope[k] = slope;
    }
}

/* Leaves the spline's value in part[0], and its derivative along axis k in part[1 + k]. The cell's coefficients are
 * counted off like an odometer, and each axis's sums are handed to the axis before it when its digit wraps. */
static void sum_cell(const struct term *term, const struct basis *bases, double *part)
{
    double sums[MAX_RANK][1 + MAX_RANK] = {{0.0}};
    int digit[MAX_RANK] = {0}, k;
    long index = term->first_coefficient;
    for (k = 0; k < term->rank; k++) {
        index += bases[term->axis[k]].first * term->stride[k];
    }
    do {
        part[0] = coefficients[index];
        for (k = term->rank - 1; k >= 0; k--) {
            const struct basis *basis = &bases[term->axis[k]];
            sums[k][0] += basis->value[digit[k]] * part[0];
            sums[k][1 + k] += basis->slope[digit[k]] * part[0];
            for (int later = k + 1; later < term->rank; later++) {
                sums[k][1 + later] += basis->value[digit[k]] * part[1 + later];
            }
            index += term->stride[k];
            if (++digit[k] < axes[term->axis[k]].order) {
                break;
            }
            index -= digit[k] * term->stride[k];
            digit[k] = 0;
            for (int j = 0; j <= term->rank; j++) {
                part[j] = sums[k][j];
                sums[k][j] = 0.0;
            }
        }
    } while (k >= 0);
}

static void add_term(const struct term *term, const struct basis *bases, const double *x, double *result)
{
    double part[1 + MAX_RANK] = {0.0}, factor = 1.0;
    sum_cell(term, bases, part);
    for (int m = 0; m < term->multipliers; m++) {
        double others = part[0];
        for (int j = 0; j < term->multipliers; j++) {
            others *= j == m ? 1.0 : x[term->multiplier[j]];
        }
        result[1 + term->multiplier[m]] += others;
        factor *= x[term->multiplier[m]];
    }
    result[0] += factor * part[0];
    for (int k = 0; k < term->rank; k++) {
        result[1 + axes[term->axis[k]].input] += factor * part[1 + k];
    }
}

int ${name}_evaluate(const double *x, double *value, double *jacobian)
{
    struct basis bases[AXES + 1] = {{0, {0.0}, {0.0}}};
    double result[OUTPUTS][1 + INPUTS];
    int code = ${NAME}_INSIDE;
    for (int i = 0; i < INPUTS; i++) {
        if (!within(x[i], $largest)) {
            return ${NAME}_BAD_INPUT;
        }
        if (x[i] < ranges[i].low || x[i] > ranges[i].high) {
            code = ${NAME}_OUTSIDE;
        }
    }
    for (int o = 0; o < OUTPUTS; o++) {
        result[o][0] = affine[o][0];
        for (int i = 0; i < INPUTS; i++) {
            result[o][0] += affine[o][1 + i] * (x[i] - ranges[i].centre);
            result[o][1 + i] = affine[o][1 + i];
        }
    }
    for (int a = 0; a < AXES; a++) {
        locate(&axes[a], x[axes[a].input], &bases[a]);
    }
    for (int t = 0; t < TERMS; t++) {
        add_term(&terms[t], bases, x, result[terms[t].output]);
    }
    for (int o = 0; o < OUTPUTS; o++) {
        for (int j = 0; j <= INPUTS; j++) {
            if (!within(result[o][j], 1.7976931348623157e308)) {
                return ${NAME}_OVERFLOW;
            }
        }
    }
    for (int o = 0; o < OUTPUTS; o++) {
        value[o] = result[o][0];
        for (int i = 0; jacobian && i < INPUTS; i++) {
            jacobian[o * INPUTS + i] = result[o][1 + i];
        }
    }
    return code;
}

int ${name}_self_test(void)
{
    int failures = 0;
    for (int c = 0; c < CHECKS; c++) {
        double value[OUTPUTS] = {0.0}, jacobian[OUTPUTS * INPUTS] = {0.0};
        int agrees = ${name}_evaluate(check_x[c], value, jacobian) >= 0;
        for (int o = 0; o < OUTPUTS; o++) {
            for (int j = 0; j <= INPUTS; j++) {
                const double found = j ? jacobian[o * INPUTS + j - 1] : value[o];
                agrees = agrees && within(found - check_result[c][o][j], check_tolerance[o][j]);
            }
        }
        failures += !agrees;
    }
    return failures;
}
""")
