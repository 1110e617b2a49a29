double total(int n, double *a) {
  for (int i = 0; i < n; i++)
    a[i] = a[i] / 3 + i;
  return a[n - 1];
}
