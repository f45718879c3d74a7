// A kernel for underflow_test.cpp.

template <class T>
void square_lanes(T* values) {
    store(values, load(values) * load(values));
}
