subroutine assignments(a)
  integer :: a(4, 6)
  !$omp target map(a)
  a(:, 1:2) = a(4:1:-1, 3:5:2)
  a(2:4, 3:6) = a(1:3, 2:5)
  a(1:3:2, 5:6) = 77
  !$omp end target
end subroutine
