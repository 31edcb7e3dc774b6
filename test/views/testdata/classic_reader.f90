! Prints a variable of three dimensions a record at a time, as a model reads its forcing.
! It declares the library's functions itself, so it needs no development package.
program classic_reader
  implicit none
  integer, external :: nf_open, nf_inq_varid, nf_inq_vardimid, nf_inq_dimlen, nf_inq_unlimdim, nf_get_vara_double
  character(len=4096) :: path, name
  integer :: file, variable, record, dimensions(3), lengths(3), axis, step
  double precision, allocatable :: field(:, :)

  call get_command_argument(1, path)
  call get_command_argument(2, name)
  call check(nf_open(trim(path), 0, file))
  call check(nf_inq_varid(file, trim(name), variable))
  call check(nf_inq_vardimid(file, variable, dimensions))
  call check(nf_inq_unlimdim(file, record))
  if (record /= dimensions(3)) error stop "time is not the record dimension"
  do axis = 1, 3
    call check(nf_inq_dimlen(file, dimensions(axis), lengths(axis)))
  end do
  allocate (field(lengths(1), lengths(2)))
  do step = 1, lengths(3)
    call check(nf_get_vara_double(file, variable, [1, 1, step], [lengths(1), lengths(2), 1], field))
    print *, field
  end do

contains

  subroutine check(status)
    integer, intent(in) :: status
    if (status /= 0) error stop status
  end subroutine

end program
