// The C interface, in the shared library headrace_c. It is C99, and docs/c.md is its manual.
//
// - A function that can fail takes a context and returns a status. No exception leaves it.
// - Text is UTF-8 and ends with a zero byte. The caller frees no text that the library returns.
// - `options` is the text of one JSON object, or NULL. Its keys are the keyword arguments of the
//   Python function of the same name. An unknown key is an error.
// - Values lie in C order, in the machine's byte order. Every `size` is in bytes.
// - Later versions only add functions, options and statuses, so a program needs no rebuild.
#ifndef HEADRACE_HEADRACE_C_H
#define HEADRACE_HEADRACE_C_H

#include <stdint.h>

#if !defined(HR_BUILDING_LIBRARY)
#define HR_API
#elif defined(_WIN32)
#define HR_API __declspec(dllexport)
#else
#define HR_API __attribute__((visibility("default")))
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef int32_t hr_status;
enum {
  HR_OK = 0,
  HR_INVALID_ARGUMENT = 1,  // The request makes no sense, whatever is stored.
  HR_OUT_OF_RANGE = 2,      // A region lies outside the array.
  HR_NOT_FOUND = 3,
  HR_ALREADY_EXISTS = 4,
  HR_PERMISSION = 5,
  HR_DAMAGED = 6,       // Stored metadata or data breaks its format.
  HR_UNSUPPORTED = 7,   // Valid, but beyond this version.
  HR_MEMORY = 8,        // The job does not fit its memory limit.
  HR_IO = 9,            // The disk, the network or the service failed.
  HR_CHANGED = 10,      // Someone else changed an object that the job depends on.
  HR_UNFINISHED = 11,   // The location holds a copy that has not ended.
  HR_INTERRUPTED = 12,  // By hr_cancel().
  HR_OVERFLOW = 13,     // A value does not fit the type to which it is converted.
  HR_TIMEOUT = 14,      // A stream had no room for all of the frames in time.
  HR_INTERNAL = 15      // A bug in the library, or an exception from a callback.
};

// Such as "0.1.0".
HR_API const char* hr_version(void);

// Contexts
//
// A context holds the outcome of its last call, and lets other threads watch or cancel the call
// that is running. It serves one call at a time, so give each thread its own. A call with a context
// that is NULL or in use returns HR_INVALID_ARGUMENT, and leaves no message.

typedef struct hr_context hr_context;

// NULL only if there is no memory.
HR_API hr_context* hr_context_create(void);
// Like the other functions that free, it ignores NULL.
HR_API void hr_context_free(hr_context* context);

// These two are never NULL, and are valid until the context's next call.
//
// Why the last call failed. Empty if it succeeded.
HR_API const char* hr_message(const hr_context* context);
// The JSON text that the last call gave, if its comment names a result. Otherwise it is empty.
HR_API const char* hr_result(const hr_context* context);

// For any thread, and for callbacks. Makes the running call end with HR_INTERRUPTED. If that call
// finishes first, or there is none, the next call ends so instead.
HR_API void hr_cancel(hr_context* context);
// For any thread. How far the current activity of the running or last call is, from 0 to 1.
HR_API double hr_progress(const hr_context* context);

// These callbacks run on the calling thread. Their text is valid until they return. NULL sets none.
//
// Called about ten times a second, and at the end of each activity, such as "copying" or
// "verifying". `done` and `total` count bytes of values. A stream's total is zero.
typedef void (*hr_progress_callback)(void* user, const char* activity, uint64_t done,
                                     uint64_t total);
HR_API hr_status hr_on_progress(hr_context* context, hr_progress_callback callback, void* user);
// Without this callback, warnings are discarded.
typedef void (*hr_warning_callback)(void* user, const char* message);
HR_API hr_status hr_on_warning(hr_context* context, hr_warning_callback callback, void* user);

// Sets the process's defaults for the limits: memory, threads, sync and scratch. Every function
// that takes a location also takes those as options, for that call or that handle alone.
HR_API hr_status hr_configure(hr_context* context, const char* options);

// Arrays
//
// A location is a path or a URL. A dtype is a name such as "uint16" or "float32". Threads may share
// an array. A function that fails to give a handle sets it to NULL.

typedef struct hr_array hr_array;

// Options: mode ("r" or "r+") and storage_options.
HR_API hr_status hr_open(hr_context* context, const char* location, const char* options,
                         hr_array** array);
// Options: chunks, shards, codec, checksum, format, fill_value, dims, attrs, overwrite and
// storage_options.
HR_API hr_status hr_create(hr_context* context, const char* location, const char* dtype,
                           int32_t rank, const int64_t* shape, const char* options,
                           hr_array** array);
HR_API void hr_array_free(hr_array* array);

// These give -1 or an empty text if `array` is NULL, or has no such axis.
HR_API int32_t hr_array_rank(const hr_array* array);
HR_API int64_t hr_array_extent(const hr_array* array, int32_t axis);
HR_API int64_t hr_array_item_size(const hr_array* array);
// Valid until the array is freed.
HR_API const char* hr_array_dtype(const hr_array* array);
// The result has shape, dtype, format, chunks, shards, codec, checksum, fill_value, dims and attrs.
HR_API hr_status hr_array_describe(hr_context* context, const hr_array* array);

// These move the box of `count` values along each axis from `start` on, which must lie within the
// array. `rank` must be the array's, and `size` the box's. A NULL `start` means the origin, and a
// NULL `count` reaches to the end. Values of variable length are HR_UNSUPPORTED.
HR_API hr_status hr_read(hr_context* context, const hr_array* array, int32_t rank,
                         const int64_t* start, const int64_t* count, void* values, uint64_t size);
HR_API hr_status hr_write(hr_context* context, const hr_array* array, int32_t rank,
                          const int64_t* start, const int64_t* count, const void* values,
                          uint64_t size);

// Copies an array or a group. After any failure, the same call resumes where it stopped. The
// options are those of Python's copy() except executor and progress. The result has the stats.
HR_API hr_status hr_copy(hr_context* context, const char* source, const char* destination,
                         const char* options);

// Streams
//
// A stream saves frames as they arrive, in an array whose first axis grows. Threads may share one.
// Once a write has failed, all calls that change the stream give that error.

typedef struct hr_stream hr_stream;

// With the option append, `dtype` and `frame_shape` may be NULL to take those of the stored array.
// Options: inner_shape, chunks, shards, codec, checksum, format, dims, positions, channels, attrs,
// pyramid, voxel_size, append, overwrite, timeout, trace and storage_options.
HR_API hr_status hr_stream_open(hr_context* context, const char* location, const char* dtype,
                                int32_t frame_rank, const int64_t* frame_shape, const char* options,
                                hr_stream** stream);
// Closes the stream if it is still open, and ignores any error from that.
HR_API void hr_stream_free(hr_stream* stream);

// Copies any number of whole frames, and waits while memory is full. Options:
// - metadata: a JSON object for all of these frames, or a list with an object or null for each.
// - timeout: the seconds after which it gives up with HR_TIMEOUT.
// If `taken` is not NULL, it receives how many frames were taken, also after a timeout. After any
// other failure it is zero, and hr_stream_frames() tells.
HR_API hr_status hr_stream_append(hr_context* context, hr_stream* stream, const void* frames,
                                  uint64_t size, const char* options, int64_t* taken);
// The same without a copy. The frames must not change until `release` is called, which may take
// until their chunks are full, and at the latest until a flush or a close. It is called exactly
// once, even after a failure, on any thread, and perhaps before this returns. It must neither throw
// nor call the library. It may be NULL.
typedef void (*hr_release_callback)(void* user);
HR_API hr_status hr_stream_append_borrowed(hr_context* context, hr_stream* stream,
                                           const void* frames, uint64_t size, const char* options,
                                           int64_t* taken, hr_release_callback release, void* user);
// Passes over frames that the camera dropped. They get the fill value.
HR_API hr_status hr_stream_skip(hr_context* context, hr_stream* stream, int64_t count);
// Makes all frames so far safe.
HR_API hr_status hr_stream_flush(hr_context* context, hr_stream* stream);
// Flushes, and removes the stream's temporary files. It may be called again. The result is that of
// hr_stream_describe().
HR_API hr_status hr_stream_close(hr_context* context, hr_stream* stream);
// The result has frame_shape, inner_shape, dtype and stats.
HR_API hr_status hr_stream_describe(hr_context* context, const hr_stream* stream);

// These give -1 if `stream` is NULL.
//
// The bytes in one frame.
HR_API int64_t hr_stream_frame_size(const hr_stream* stream);
// The array's frames so far, with those that it had at the start.
HR_API int64_t hr_stream_frames(const hr_stream* stream);
// How many of those would survive a kill or, with sync on, a power cut.
HR_API int64_t hr_stream_safe_frames(const hr_stream* stream);

// The result is a list with an entry for each safe frame of the stream at the location, in the
// order of acquisition: its metadata, or null. Options: storage_options.
HR_API hr_status hr_frame_metadata(hr_context* context, const char* location, const char* options);

#ifdef __cplusplus
}
#endif

#endif
