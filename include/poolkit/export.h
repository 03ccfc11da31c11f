#pragma once

/// Marks the public API. Every other symbol of the shared library is hidden.
#ifndef _WIN32
#define POOLKIT_API [[gnu::visibility("default")]]
#elif defined(POOLKIT_BUILDING_DLL)
#define POOLKIT_API [[gnu::dllexport]]
#else
#define POOLKIT_API
#endif
