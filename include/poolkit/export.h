#pragma once

/// Marks the public API. Every other symbol of the shared library is hidden.
#define POOLKIT_API [[gnu::visibility("default")]]
