template <class T>
T log_of(T x) {
    return largest_lane(log_lanes<T>(broadcast(x)));
}

template <class T>
T exp_of(T x) {
    return smallest_lane(exp_lanes<T>(broadcast(x)));
}
