#include "kernel.h"

__global__ void square(int *number) {
    *number *= *number;
}

bool square_on_gpu(int *number) {
    int *copy;
    if (cudaMalloc(&copy, sizeof *copy) != cudaSuccess)
        return false;
    cudaMemcpy(copy, number, sizeof *copy, cudaMemcpyHostToDevice);
    square<<<1, 1>>>(copy);
    bool done = cudaGetLastError() == cudaSuccess &&
                cudaMemcpy(number, copy, sizeof *copy, cudaMemcpyDeviceToHost) == cudaSuccess;
    cudaFree(copy);
    return done;
}
