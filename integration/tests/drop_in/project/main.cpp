#include <cstdio>
#include <vector>

extern "C" double total(int n, double *a);

int main(int count, char **) {
  std::vector<double> a(5000 * count, 1);
  std::printf("%a\n", total(a.size(), a.data()));
}
