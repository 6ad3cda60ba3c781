! Collectives through mpif.h, or with -DUSE_MPI or -DUSE_MPI_F08 through that module. It stops with an error if a result
! is wrong. With an argument, it is rank 1 beside the scenario beside_fortran.
program collectives
#if defined(USE_MPI_F08)
    use mpi_f08
#elif defined(USE_MPI)
    use mpi
#endif
    implicit none
#if !defined(USE_MPI_F08) && !defined(USE_MPI)
    include 'mpif.h'
#endif
#ifdef USE_MPI_F08
    type(MPI_Comm) :: copy
#else
    integer :: copy
#endif
    integer :: rank, ranks, rank_sum, error, i

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, error)
    rank_sum = ranks * (ranks - 1) / 2
    if (command_argument_count() > 0) then
        call beside_c()
    else
        call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
        call MPI_Barrier(copy, error)
        call reduce_each_type()
        call reduce_in_place()
        call move_in_place()
        call move_sections()
        call MPI_Barrier(MPI_COMM_WORLD, error)
        call MPI_Comm_free(copy, error)
    end if
    call MPI_Finalize(error)

contains

    subroutine expect(is_right, what)
        logical, intent(in) :: is_right
        character(*), intent(in) :: what
        if (is_right .and. error == MPI_SUCCESS) return
        print *, 'wrong on rank', rank, ': ', what
        error stop 1
    end subroutine

    ! Ten allreduces.
    subroutine reduce_each_type()
        integer :: whole(2), pair(2)
        integer(8) :: long
        real :: single
        real(8) :: eight
        double precision :: double, double_pair(2)
        complex :: both
        logical :: truths(2)

        call MPI_Allreduce([rank, -rank], whole, 2, MPI_INTEGER, MPI_MAX, copy, error)
        call expect(all(whole == [ranks - 1, 0]), 'MPI_INTEGER')
        call MPI_Allreduce(rank * 2_8**40, long, 1, MPI_INTEGER8, MPI_SUM, copy, error)
        call expect(long == rank_sum * 2_8**40, 'MPI_INTEGER8')
        call MPI_Allreduce(rank * 0.5, single, 1, MPI_REAL, MPI_SUM, copy, error)
        call expect(single == rank_sum * 0.5, 'MPI_REAL')
        call MPI_Allreduce(-0.25_8 * rank, eight, 1, MPI_REAL8, MPI_MIN, copy, error)
        call expect(eight == -0.25_8 * (ranks - 1), 'MPI_REAL8')
        call MPI_Allreduce(1.5d0, double, 1, MPI_DOUBLE_PRECISION, MPI_PROD, copy, error)
        call expect(double == 1.5d0**ranks, 'MPI_DOUBLE_PRECISION')
        call MPI_Allreduce((2.0, 1.0), both, 1, MPI_COMPLEX, MPI_PROD, copy, error)
        call expect(both == (2.0, 1.0)**ranks, 'MPI_COMPLEX')
        call MPI_Allreduce([.true., rank == 0], truths, 2, MPI_LOGICAL, MPI_LAND, copy, error)
        call expect(all(truths .eqv. [.true., .false.]), 'MPI_LAND')
        call MPI_Allreduce([rank < 2, rank == 0], truths, 2, MPI_LOGICAL, MPI_LXOR, copy, error)
        call expect(all(truths .eqv. [.false., .true.]), 'MPI_LXOR')
        call MPI_Allreduce([min(rank, 1), rank], pair, 1, MPI_2INTEGER, MPI_MAXLOC, copy, error)
        call expect(all(pair == [1, 1]), 'MPI_2INTEGER')
        call MPI_Allreduce([1d0, -1d0 * rank], double_pair, 1, MPI_2DOUBLE_PRECISION, MPI_MINLOC, copy, error)
        call expect(all(double_pair == [1d0, 1d0 - ranks]), 'MPI_2DOUBLE_PRECISION')
    end subroutine

    subroutine reduce_in_place()
        integer :: values(3000), unused(3000), counts(ranks)

        values = [(i + rank, i = 1, size(values))]
        call MPI_Allreduce(MPI_IN_PLACE, values, size(values), MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
        call expect(all(values == [(ranks * i + rank_sum, i = 1, size(values))]), 'MPI_Allreduce in place')
        values = rank
        if (rank == 0) then
            call MPI_Reduce(MPI_IN_PLACE, values, 5, MPI_INTEGER, MPI_SUM, 0, MPI_COMM_WORLD, error)
            call expect(all(values(:6) == [(rank_sum, i = 1, 5), 0]), 'MPI_Reduce in place')
        else
            call MPI_Reduce(values, unused, 5, MPI_INTEGER, MPI_SUM, 0, MPI_COMM_WORLD, error)
        end if
        values = 1
        call MPI_Scan(MPI_IN_PLACE, values, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
        call expect(values(1) == rank + 1, 'MPI_Scan in place')
        values = [(i, i = 1, size(values))]
        counts = 2
        call MPI_Reduce_scatter(MPI_IN_PLACE, values, counts, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
        call expect(all(values(:2) == ranks * [2 * rank + 1, 2 * rank + 2]), 'MPI_Reduce_scatter in place')
    end subroutine

    subroutine move_in_place()
        integer :: values(ranks), mine(1)

        values = rank
        call MPI_Allgather(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, values, 1, MPI_INTEGER, MPI_COMM_WORLD, error)
        call expect(all(values == [(i, i = 0, ranks - 1)]), 'MPI_Allgather in place')
        values = values + 10 * rank
        call MPI_Alltoall(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, values, 1, MPI_INTEGER, MPI_COMM_WORLD, error)
        call expect(all(values == [(10 * i + rank, i = 0, ranks - 1)]), 'MPI_Alltoall in place')
        if (rank == 0) then
            call MPI_Scatter(values, 1, MPI_INTEGER, MPI_IN_PLACE, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
            call MPI_Gather(MPI_IN_PLACE, 1, MPI_INTEGER, values, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
            call expect(all(values == [(-10 * i, i = 0, ranks - 1)]), 'MPI_Scatter and MPI_Gather in place')
        else
            call MPI_Scatter(values, 1, MPI_INTEGER, mine, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
            call MPI_Gather(-mine, 1, MPI_INTEGER, values, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
        end if
    end subroutine

    ! The compiler copies a section, or the MPI's module makes a type for it.
    subroutine move_sections()
        integer :: grid(4, 6), expected(4, 6)

        grid = rank
        if (rank == 1) grid(2, :) = [(i, i = 1, 6)]
        expected = rank
        expected(2, :) = [(i, i = 1, 6)]
        call MPI_Bcast(grid(2, :), 6, MPI_INTEGER, 1, MPI_COMM_WORLD, error)
        call expect(all(grid == expected), 'MPI_Bcast of a row')
        call MPI_Allreduce(expected(:, 2), grid(:, 3), 4, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD, error)
        expected(:, 3) = [rank_sum, 2 * ranks, rank_sum, rank_sum]
        call expect(all(grid == expected), 'MPI_Allreduce of a column')
    end subroutine

    subroutine beside_c()
        integer :: number, both(2)
        double precision :: total

        call MPI_Bcast(number, 1, MPI_INTEGER, 0, MPI_COMM_WORLD, error)
        total = number
        call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
        call expect(total == 7.5d0, 'MPI_Allreduce beside C')
        call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
        call MPI_Barrier(copy, error)
        call MPI_Allgather(number + 1, 1, MPI_INTEGER, both, 1, MPI_INTEGER, copy, error)
        call expect(all(both == [7, 8]), 'MPI_Allgather beside C')
        call MPI_Comm_free(copy, error)
    end subroutine
end program
