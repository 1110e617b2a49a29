/* The guard's comparison of the rows behind tables of pointers. A part of stub.c. */

struct rows {
  const char *start;
  int64_t count, stride, begin, end, diagonal, slope;
};

struct range {
  intptr_t begin, end;
};

INLINE struct range row_at(const struct rows *rows, int64_t index) {
  const char *row = rows->start;
  if (rows->stride)
    __builtin_memcpy(&row, rows->start + index * rows->stride, sizeof row);
  int64_t end = rows->diagonal + index * rows->slope;
  end = end < rows->end ? end : rows->end;
  return (struct range){(uintptr_t)row + (uintptr_t)rows->begin, (uintptr_t)row + (uintptr_t)end};
}

/* The ranges of the rows, by their beginnings, to be released; or null. It merges the runs that
 * are in order already, and allocators leave long ones. */
HOT struct range *__docc_v1_sort_rows(const struct rows *rows) {
  int64_t count = rows->count;
  struct range *sorted = __docc_v1_allocate(2 * count * (int64_t)sizeof *sorted, 0);
  if (!sorted)
    return NULL;
  struct range *left = sorted + count;
  for (int64_t index = 0; index < count; index++)
    sorted[index] = row_at(rows, index);
  for (int64_t width = 1; width < count; width *= 2) {
    for (int64_t first = 0; first + width < count; first += 2 * width) {
      int64_t right = first + width, end = right + width < count ? right + width : count;
      if (sorted[right - 1].begin <= sorted[right].begin)
        continue;
      for (int64_t index = 0; index < width; index++)
        *(volatile struct range *)&left[index] = sorted[first + index];
      for (int64_t taken = 0, to = first; taken < width; to++)
        sorted[to] = right < end && sorted[right].begin < left[taken].begin ? sorted[right++]
                                                                            : left[taken++];
    }
  }
  return sorted;
}

HOT int32_t __docc_v1_rows_distinct(const struct rows *rows) {
  int rising = 1, falling = 1;
  ROLLED for (int64_t index = 1; index < rows->count; index++) {
    struct range earlier = row_at(rows, index - 1), later = row_at(rows, index);
    rising &= earlier.begin <= later.begin && earlier.end <= later.begin;
    falling &= later.begin <= earlier.begin && later.end <= earlier.begin;
  }
  if (rising || falling)
    return 1;
  struct range *sorted = __docc_v1_sort_rows(rows);
  int are_distinct = sorted != NULL;
  ROLLED for (int64_t index = 1; are_distinct && index < rows->count; index++)
    are_distinct = sorted[index - 1].end <= sorted[index].begin;
  __docc_v1_release(sorted);
  return are_distinct;
}

INLINE struct range hull_of(const struct rows *rows) {
  struct range hull = {INTPTR_MAX, INTPTR_MIN};
  ROLLED for (int64_t index = 0; index < rows->count; index++) {
    struct range row = row_at(rows, index);
    hull.begin = row.begin < hull.begin ? row.begin : hull.begin;
    hull.end = row.end > hull.end ? row.end : hull.end;
  }
  return hull;
}

HOT int32_t __docc_v1_rows_apart(const struct rows *first, const struct rows *second) {
  struct range one = hull_of(first), other = hull_of(second);
  if (one.end <= other.begin || other.end <= one.begin)
    return 1;
  struct range *a = __docc_v1_sort_rows(first), *b = __docc_v1_sort_rows(second);
  int are_apart = a && b;
  /* A range that ends before the other set's next one begins is clear of all that follow. */
  for (int64_t i = 0, j = 0; are_apart && i < first->count && j < second->count;) {
    if (a[i].end <= b[j].begin)
      i++;
    else if (b[j].end <= a[i].begin)
      j++;
    else
      are_apart = 0;
  }
  __docc_v1_release(a);
  __docc_v1_release(b);
  return are_apart;
}

HOT int32_t __docc_v1_rows_same_length(const char *begins, const char *ends, int64_t count,
                                        int64_t stride, int64_t length) {
  ROLLED for (int64_t index = 0; index < count; index++) {
    uintptr_t begin, end;
    __builtin_memcpy(&begin, begins + index * stride, sizeof begin);
    __builtin_memcpy(&end, ends + index * stride, sizeof end);
    if (end - begin != (uintptr_t)length)
      return 0;
  }
  return 1;
}
