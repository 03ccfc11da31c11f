// Links only if both compilers have the same standard library.

#include <string>

int probe(const std::string& text);

int main() { return probe({}); }
