// Squares the number on a GPU. False if there is none.
bool square_on_gpu(int *number);
