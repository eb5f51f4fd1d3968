/* BERT encoder layers over windows laid end to end, with no padding.
 *
 * The four matrix products of a layer run in 8-bit integers; all else is float32. Weights have a
 * scale for each output, and activations a range for each token. Nothing is shared between
 * windows, so a vector is the same to the bit whatever else is in its batch.
 *
 * There are no threads, allocations or globals here: callers run separate windows in parallel.
 * Nor is there any call to the C library, so one build loads on every Linux of its architecture.
 */
#include "simd.h"

/* A panel is the run of outputs that one tile computes. LINE is the size of a cache line. */
enum { PANEL = LANES * VECTORS, LINE = 64 };

#define AT(pointer) (*(Floats *)(pointer))

/* kernel.py mirrors these three structures. */
typedef struct {
    const int8_t *weights;            /* [outputs / PANEL][inputs / 4][PANEL][4] */
    const float *scale, *sum, *bias;  /* for each output; sum is of its integer weights */
    int64_t inputs, outputs;
} Linear;

typedef struct {
    const float *gain, *bias;
    double epsilon;
} Norm;

typedef struct {
    Linear qkv, mix, up, down; /* the queries come out already divided by sqrt(head size) */
    Norm after_attention, after_feed_forward;
    int64_t heads;
} Layer;

/* A token's value is low + step * byte. */
typedef struct {
    float low, step;
} Range;

typedef enum { STORE, GELU, ADD } Ending;

INLINE size_t round_up(size_t n, size_t unit) { return (n + unit - 1) / unit * unit; }

/* For x <= 0. It is 2^n * 2^f with |f| <= 1/2, the second by its Taylor series. */
INLINE Floats exponential(Floats x) {
    Floats t = larger(all(-100), x * 1.44269504f);
    Ints n = nearest(t);
    Floats f = t - __builtin_convertvector(n, Floats);
    Floats series = (((f * 0.00961813f + 0.05550411f) * f + 0.24022651f) * f + 0.69314718f) * f + 1;
    return series * (Floats)((n + 127) << 23);
}

/* x times the normal distribution function, which is a least-squares polynomial on [-4, 4]. */
INLINE Floats gelu(Floats x) {
    static const float terms[] = {
        -1.22922150e-09f, 9.97489096e-08f, -3.54619738e-06f, 7.34244386e-05f,
        -9.96388495e-04f, 9.46747139e-03f, -6.58210590e-02f, 3.98634613e-01f,
    };
    x = larger(all(-4), x);
    Floats z = smaller(all(4), x), square = z * z, sum = all(terms[0]);
    UNROLLED for (int i = 1; i < 8; i++) sum = sum * square + terms[i];
    return x * (sum * z + 0.5f);
}

static void quantise(const float *x, size_t rows, size_t width, uint8_t *bytes, Range *ranges) {
    for (size_t row = 0; row < rows; row++, x += width, bytes += width) {
        Floats low = AT(x), high = low, sum = {0};
        for (size_t i = 0; i < width; i += LANES) {
            low = smaller(low, AT(x + i));
            high = larger(high, AT(x + i));
            sum += AT(x + i);
        }
        float least = -largest(-low), step = (largest(high) - least) / 255 + 1e-30f;
        /* Bytes cannot hold a NaN, so the range carries it on. */
        ranges[row] = (Range){least - LOWEST_BYTE * step + 0 * total(sum), step};
        float inverse = 1 / step;
        for (size_t i = 0; i < width; i += LANES) {
            Ints rounded = nearest((AT(x + i) - least) * inverse) + LOWEST_BYTE;
            *(Bytes *)(bytes + i) = __builtin_convertvector(rounded, Bytes);
        }
    }
}

/* `rows` rows by one panel of outputs. While it runs, `ahead` is fetched into the cache. */
INLINE void tile(const Linear *m, size_t column, const uint8_t *bytes, const Range *ranges,
                 const int rows, float *out, Ending ending, const int8_t *ahead) {
    const size_t inputs = m->inputs, outputs = m->outputs;
    const Ints *weights = (const Ints *)(m->weights + column * inputs);
    Ints sums[ROWS][VECTORS];
    UNROLLED for (int r = 0; r < ROWS; r++)
        UNROLLED for (int v = 0; v < VECTORS; v++) sums[r][v] = (Ints){0};
    _Pragma("nounroll") for (size_t i = 0; i < inputs; i += 4 * STEPS) {
        UNROLLED for (int at = 0; at < 2 * STEPS * PANEL; at += LINE)
            __builtin_prefetch(ahead + at, 0, 2);
        UNROLLED for (int r = 0; r < ROWS; r++)
            UNROLLED for (int v = 0; v < VECTORS; v++)
                if (r < rows) sums[r][v] = accumulate(sums[r][v], bytes + r * inputs + i, weights + v);
        weights += STEPS * VECTORS;
        ahead += 2 * STEPS * PANEL;
    }
    /* Through memory, so that the loop above has the registers to itself. */
    volatile Ints kept[ROWS][VECTORS];
    UNROLLED for (int r = 0; r < ROWS; r++)
        UNROLLED for (int v = 0; v < VECTORS; v++) kept[r][v] = sums[r][v];
    _Pragma("nounroll") for (int r = 0; r < rows; r++) {
        UNROLLED for (int v = 0; v < VECTORS; v++) {
            size_t c = column + v * LANES;
            Floats y = __builtin_convertvector(kept[r][v], Floats) * ranges[r].step;
            y += AT(m->sum + c) * ranges[r].low;
            y = y * AT(m->scale + c) + AT(m->bias + c);
            float *to = out + r * outputs + c;
            if (ending == GELU) y = gelu(y);
            if (ending == ADD) y += AT(to);
            AT(to) = y;
        }
    }
}

static void linear(const Linear *m, const float *x, size_t rows, float *out, Ending ending,
                   uint8_t *bytes, Range *ranges) {
    const size_t inputs = m->inputs, outputs = m->outputs;
    quantise(x, rows, inputs, bytes, ranges);
    for (size_t column = 0; column < outputs; column += PANEL) {
        for (size_t row = 0; row < rows; row += ROWS) {
            /* A short query is bound by memory: its tiles fetch the next panel, half each. */
            const int8_t *ahead = m->weights + (column + PANEL + row / ROWS % 2 * PANEL / 2) * inputs;
#define TILE(n) \
    tile(m, column, bytes + row * inputs, ranges + row, n, out + row * outputs, ending, ahead)
            switch (rows - row < ROWS ? rows - row : 0) {
                case 1: TILE(1); break;
                case 2: TILE(2); break;
                case 3: TILE(3); break;
                case 4: TILE(4); break;
                case 5: TILE(5); break;
                default: TILE(ROWS);
            }
        }
    }
}

/* Turns scores into weights in place, and returns their sum. */
INLINE float soften(float *scores, size_t length, size_t padded) {
    for (size_t j = length; j < padded; j++) scores[j] = -__builtin_inff();
    Floats high = AT(scores), sum = {0};
    for (size_t j = LANES; j < padded; j += LANES) high = larger(high, AT(scores + j));
    float peak = largest(high);
    for (size_t j = 0; j < padded; j += LANES)
        sum += AT(scores + j) = exponential(AT(scores + j) - peak);
    return total(sum);
}

/* One head of one window. `qkv` and `out` point at that head's first column. */
static void attend(const float *qkv, size_t length, size_t width, size_t size, float *out,
                   float *scratch) {
    const size_t padded = round_up(length, LANES), stride = 3 * width;
    float *keys = scratch, *values = keys + size * padded, *scores = values + size * padded;
    /* Keys are stored as [padded / LANES][size][LANES]. The last one fills the padding. */
    for (size_t j = 0; j < padded; j++) {
        const float *key = qkv + (j < length ? j : length - 1) * stride + width;
        float *to = keys + j / LANES * LANES * size + j % LANES;
        for (size_t d = 0; d < size; d += LANES) {
            UNROLLED for (int i = 0; i < LANES; i++) to[(d + i) * LANES] = key[d + i];
            AT(values + j * size + d) = AT(key + width + d);
        }
    }
    for (size_t first = 0; first < length; first += QUERIES) {
        const float *queries[QUERIES];
        float shares[QUERIES];
        for (size_t r = 0; r < QUERIES; r++)
            queries[r] = qkv + (first + r < length ? first + r : first) * stride;
        for (size_t j = 0; j < padded; j += LANES) {
            Floats sums[QUERIES] = {0};
            for (size_t d = 0; d < size; d++) {
                Floats key = AT(keys + j * size + d * LANES);
                UNROLLED for (int r = 0; r < QUERIES; r++) sums[r] += key * queries[r][d];
            }
            UNROLLED for (int r = 0; r < QUERIES; r++) AT(scores + r * padded + j) = sums[r];
        }
        for (int r = 0; r < QUERIES; r++) shares[r] = 1 / soften(scores + r * padded, length, padded);
        for (size_t d = 0; d < size; d += 2 * LANES) {
            Floats left[QUERIES] = {0}, right[QUERIES] = {0};
            for (size_t j = 0; j < length; j++) {
                Floats a = AT(values + j * size + d), b = AT(values + j * size + d + LANES);
                UNROLLED for (int r = 0; r < QUERIES; r++) {
                    left[r] += a * scores[r * padded + j];
                    right[r] += b * scores[r * padded + j];
                }
            }
            UNROLLED for (int r = 0; r < QUERIES; r++) {
                if (first + r >= length) continue;
                AT(out + (first + r) * width + d) = left[r] * shares[r];
                AT(out + (first + r) * width + d + LANES) = right[r] * shares[r];
            }
        }
    }
}

/* What follows is exported. */

int64_t panel_width(void) { return PANEL; }

/* How many products share a 16-bit sum, or zero if every sum has 32 bits. */
int64_t narrow_products(void) {
#ifdef SUMS_IN_16_BITS
    return 2 * STEPS;
#else
    return 0;
#endif
}

/* One linear layer by itself, for a model whose other parts run in torch. */
void multiply(const Linear *m, const float *x, int64_t rows, float *out, char *scratch) {
    linear(m, x, rows, out, STORE, (uint8_t *)scratch, (Range *)(scratch + rows * m->inputs));
}

int64_t multiply_scratch_bytes(const Linear *m, int64_t rows) {
    return rows * (m->inputs + sizeof(Range));
}

void normalise(const Norm *norm, float *x, int64_t rows, int64_t width) {
    for (; rows--; x += width) {
        Floats sum = {0}, squares = {0};
        for (int64_t i = 0; i < width; i += LANES) sum += AT(x + i);
        float mean = total(sum) / width;
        for (int64_t i = 0; i < width; i += LANES) squares += (AT(x + i) - mean) * (AT(x + i) - mean);
        float inverse = 1 / __builtin_sqrtf(total(squares) / width + (float)norm->epsilon);
        for (int64_t i = 0; i < width; i += LANES)
            AT(x + i) = (AT(x + i) - mean) * inverse * AT(norm->gain + i) + AT(norm->bias + i);
    }
}

/* Where each part of the scratch space starts, in bytes, and where it ends. */
typedef struct {
    size_t mixed, bytes, head, ranges, end;
} Layout;

static Layout lay_out(const Layer *layer, size_t rows) {
    size_t width = layer->qkv.inputs, inner = layer->up.outputs;
    size_t widest = inner > 3 * width ? inner : 3 * width;
    Layout at;
    at.mixed = rows * widest * sizeof(float);
    at.bytes = at.mixed + rows * width * sizeof(float);
    at.head = at.bytes + rows * widest;
    at.ranges = at.head + round_up(rows, LANES) * (2 * width / layer->heads + QUERIES) * sizeof(float);
    at.end = at.ranges + rows * sizeof(Range);
    return at;
}

int64_t scratch_bytes(const Layer *layer, int64_t rows) { return lay_out(layer, rows).end; }

/* Runs layers [first, last) on x, in place. x has a row for each token of each window.
 * The widths must be multiples of 64, and a head's size of 32. */
void run_layers(const Layer *layers, int64_t first, int64_t last, float *x, const int64_t *lengths,
                int64_t windows, char *scratch) {
    size_t rows = 0;
    for (int64_t w = 0; w < windows; w++) rows += lengths[w];
    const Layout at = lay_out(layers, rows);
    float *wide = (float *)scratch, *mixed = (float *)(scratch + at.mixed);
    uint8_t *bytes = (uint8_t *)(scratch + at.bytes);
    Range *ranges = (Range *)(scratch + at.ranges);
    for (const Layer *layer = layers + first; layer < layers + last; layer++) {
        const size_t width = layer->qkv.inputs, size = width / layer->heads;
        linear(&layer->qkv, x, rows, wide, STORE, bytes, ranges);
        for (int64_t w = 0, row = 0; w < windows; row += lengths[w++])
            for (size_t column = 0; column < width; column += size)
                attend(wide + row * 3 * width + column, lengths[w], width, size,
                       mixed + row * width + column, (float *)(scratch + at.head));
        linear(&layer->mix, mixed, rows, x, ADD, bytes, ranges);
        normalise(&layer->after_attention, x, rows, width);
        linear(&layer->up, x, rows, wide, GELU, bytes, ranges);
        linear(&layer->down, wide, rows, x, ADD, bytes, ranges);
        normalise(&layer->after_feed_forward, x, rows, width);
    }
}
