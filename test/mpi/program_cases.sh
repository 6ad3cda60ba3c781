# shellcheck shell=sh disable=SC2154  # launch.sh shares its variables
# Programs in other languages, and a real application.

program_cases() {
    printf 'a_fortran_program_is_right %s\n' MPIF_H USE_MPI USE_MPI_F08
    echo a_c_rank_and_a_fortran_rank_are_one_job
    echo an_mpi4py_program_is_right
    echo lammps_gives_its_usual_results
}

# build_fortran BINDING. mpif.h declares no interfaces, so calls with different types need gfortran's permission.
build_fortran() {
    case $1 in MPIF_H) echo end ;; *) echo "use ${1#USE_}; end" ;; esac >empty.f90
    "$mpifort" -fsyntax-only empty.f90 || skip "there is no $mpifort that can compile $(cat empty.f90)"
    "$mpifort" -w -fallow-argument-mismatch "-D$1" "$here/collectives.F90" ${find_libraries:+"$find_libraries"} -o fortran
}

a_fortran_program_is_right() {
    build_fortran "$1" && take_all && with_tenon 2 ./fortran && has_taken 24 allreduce &&
        has_taken 2 barrier broadcast reduce inclusive_scan reduce_scatter allgather alltoall scatter gather
}

a_c_rank_and_a_fortran_rank_are_one_job() {
    build scenarios && build_fortran MPIF_H && take_all &&
        with_tenon 1 ../scenarios beside_fortran : -n 1 tenon mpi ./fortran beside_c &&
        has_taken 2 broadcast allreduce allgather
}

an_mpi4py_program_is_right() {
    python=${TENON_TEST_PYTHON:-${bin:-/usr/bin/}python3}
    library=$("$python" -c 'import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; print(MPI.Get_library_version())') ||
        skip "there is no $python with mpi4py"
    echo "$library" | tr -d ' ' | grep -aqi "^$mpi" || skip "the mpi4py of $python is built for another MPI"
    take_all && with_tenon 2 "$python" "$here/collectives.py" && has_taken 12 allreduce broadcast &&
        has_taken 4 alltoall alltoallv allgatherv gatherv scatterv
}

# A sum of two ranks' values is the same in either order, so every digit must be.
lammps_gives_its_usual_results() {
    example=/usr/share/lammps/examples/melt/in.melt
    { command -v lmp && [ -f $example ]; } || skip 'there is no lmp with its examples'
    build scenarios || return 1
    ldd "$(command -v lmp)" | grep -F "$(ldd ../scenarios | awk '$1 ~ /^libmpi(ch)?\.so/ { print $3 }')" ||
        skip 'lmp is built for another MPI'
    export OMP_NUM_THREADS=1
    launch 2 lmp -in $example -log plain -screen none && with_tenon 2 lmp -in $example -log tenon -screen none || return 1
    for log in plain tenon; do sed -n '/^ *Step/,/^Loop time/{/^Loop time/!p;}' $log >$log.thermo; done
    holds "$(wc -l <plain.thermo)" -ge 6 && diff plain.thermo tenon.thermo && has_taken 50 allreduce
}
