// Lets the kernels compile both as OpenCL C 1.2 and as CUDA. The host defines GROUP, the threads in
// a group; HALF, if tensors are stored as float16; TILED, if local memory is worth using; and
// MATRIX_UNITS, if tensor cores take the products. Arithmetic is always in float32.

#ifdef __CUDACC__

#define KERNEL(threads) extern "C" __global__ void __launch_bounds__(threads, 2)
#define INLINE static __device__ __forceinline__
#define CALLED static __device__ __noinline__
#define GLOBAL
#define LOCAL
#define SHARED __shared__
#define BARRIER() __syncthreads()
#define THREAD ((int)threadIdx.x)
#define GROUP_INDEX ((int)blockIdx.x)
#define INFINITY __int_as_float(0x7F800000)
#define QUAD make_float4

INLINE float4 operator+(float4 a, float4 b) {
  return QUAD(a.x + b.x, a.y + b.y, a.z + b.z, a.w + b.w);
}
INLINE float4 operator*(float4 a, float4 b) {
  return QUAD(a.x * b.x, a.y * b.y, a.z * b.z, a.w * b.w);
}
INLINE float4 operator*(float a, float4 b) { return QUAD(a * b.x, a * b.y, a * b.z, a * b.w); }

#else

#define KERNEL(threads) __kernel __attribute__((reqd_work_group_size(threads, 1, 1))) void
#define INLINE static inline __attribute__((always_inline))
#define CALLED static __attribute__((noinline))
#define GLOBAL __global
#define LOCAL __local
#define SHARED __local
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define THREAD ((int)get_local_id(0))
#define GROUP_INDEX ((int)get_group_id(0))
#define QUAD(x, y, z, w) ((float4)(x, y, z, w))

#endif

#define UNROLLED _Pragma("unroll") for
#define INDEX (GROUP_INDEX * GROUP + THREAD)
#define EACH(f, q, a, b) QUAD(f(q.x, a, b), f(q.y, a, b), f(q.z, a, b), f(q.w, a, b))

// ---- Stored elements. A quad's place must be a multiple of four.

#if !defined(HALF)

typedef float stored;
INLINE float load(GLOBAL const stored *from, int at) { return from[at]; }
INLINE void store(GLOBAL stored *to, int at, float x) { to[at] = x; }
INLINE float4 load_quad(GLOBAL const stored *from, int at) {
  return *(GLOBAL const float4 *)(from + at);
}
INLINE void store_quad(GLOBAL stored *to, int at, float4 q) { *(GLOBAL float4 *)(to + at) = q; }

#elif defined(__CUDACC__)

typedef unsigned short stored;
INLINE float widened(stored bits) {
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
}
INLINE stored narrowed(float x) {
  stored bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
}
INLINE float load(const stored *from, int at) { return widened(from[at]); }
INLINE void store(stored *to, int at, float x) { to[at] = narrowed(x); }
INLINE float4 load_quad(const stored *from, int at) {
  const ushort4 q = *(const ushort4 *)(from + at);
  return QUAD(widened(q.x), widened(q.y), widened(q.z), widened(q.w));
}
INLINE void store_quad(stored *to, int at, float4 q) {
  *(ushort4 *)(to + at) = make_ushort4(narrowed(q.x), narrowed(q.y), narrowed(q.z), narrowed(q.w));
}

#else

#define stored half
INLINE float load(GLOBAL const stored *from, int at) { return vload_half(at, from); }
INLINE void store(GLOBAL stored *to, int at, float x) { vstore_half_rte(x, at, to); }
INLINE float4 load_quad(GLOBAL const stored *from, int at) { return vloada_half4(0, from + at); }
INLINE void store_quad(GLOBAL stored *to, int at, float4 q) { vstorea_half4_rte(q, 0, to + at); }

#endif

// Every kernel takes four inputs, an output and its arguments, so that one routine launches all.
#define INPUT(name) GLOBAL const stored *__restrict name
#define OUTPUT(name) GLOBAL stored *__restrict name
// The same in a function, where Oclgrind cannot follow `restrict`.
#define FROM(name) GLOBAL const stored *name
#define TO(name) GLOBAL stored *name

INLINE float4 splat(float x) { return QUAD(x, x, x, x); }
INLINE int tiles_of(int count, int size) { return (count + size - 1) / size; }

// A quad at any place, of which only the first `count` elements need exist.
INLINE float4 load_up_to(GLOBAL const stored *from, int at, int count) {
  if (count >= 4 && (at & 3) == 0) return load_quad(from, at);
  return QUAD(load(from, at), count > 1 ? load(from, at + 1) : 0.0f,
              count > 2 ? load(from, at + 2) : 0.0f, count > 3 ? load(from, at + 3) : 0.0f);
}

INLINE void store_up_to(GLOBAL stored *to, int at, int count, float4 q) {
  if (count >= 4 && (at & 3) == 0) {
    store_quad(to, at, q);
    return;
  }
  store(to, at, q.x);
  if (count > 1) store(to, at + 1, q.y);
  if (count > 2) store(to, at + 2, q.z);
  if (count > 3) store(to, at + 3, q.w);
}

// Takes the fastest digit off an index.
INLINE int peel(int *index, int count) {
  const int rest = (int)((unsigned)*index / (unsigned)count), digit = *index - rest * count;
  *index = rest;
  return digit;
}

typedef struct places {
  int a, b, out;
} places;

INLINE places places_at(const gpu_loops *loops, int index) {
  places at = {0, 0, 0};
  UNROLLED (int i = 0; i < GPU_RANK; i++) {
    if (i >= loops->rank) break;
    const int digit = peel(&index, loops->count[i]);
    at.a += digit * loops->a[i];
    at.b += digit * loops->b[i];
    at.out += digit * loops->out[i];
  }
  return at;
}

INLINE bool within(int at, int length) { return (unsigned)at < (unsigned)length; }

// A sum that carries its rounding error along (Kahan's), so that the error does not grow with the
// number of terms. It starts as zeros.
typedef struct long_sum {
  float total, excess;
} long_sum;

INLINE void add_to(long_sum *sum, float x) {
  const float term = x - sum->excess, total = sum->total + term;
  sum->excess = fabs(total) < INFINITY ? (total - sum->total) - term : 0.0f;
  sum->total = total;
}
