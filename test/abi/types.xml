<abi-corpus version='2.1' architecture='elf-amd-x86_64'>
  <elf-function-symbols>
    <elf-symbol name='_ZN5tenon4showERKNS_11SharedTypesE' type='func-type' binding='global-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6FutureIvED1Ev' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZN5tenon6FutureIvED2Ev' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6FutureIvED2Ev' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6FutureIvEawEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6detail10FirstError12keep_currentEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6detail10FirstErrorC1Ev' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6detail10FirstErrorC2Ev' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZN5tenon6detail10FirstErrorC1Ev' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6detail10FirstErrorD1Ev' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZN5tenon6detail10FirstErrorD2Ev' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6detail10FirstErrorD2Ev' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6detail11FutureState13stop_awaitingEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6detail11FutureState17rethrow_any_errorEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6detail11FutureState7releaseEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6detail11ResultStateIvE4takeEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6detail7AwaiterIvE12await_resumeEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6detail7AwaiterIvE13await_suspendINS0_7PromiseIvEEEEbNSt7__n486116coroutine_handleIT_EE' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6detail7AwaiterIvEC1ESt10unique_ptrINS0_11ResultStateIvEENS0_12ReleaseStateEE' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6detail7AwaiterIvEC2ESt10unique_ptrINS0_11ResultStateIvEENS0_12ReleaseStateEE' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZN5tenon6detail7AwaiterIvEC1ESt10unique_ptrINS0_11ResultStateIvEENS0_12ReleaseStateEE' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6detail7AwaiterIvED1Ev' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZN5tenon6detail7AwaiterIvED2Ev' is-defined='yes'/>
    <elf-symbol name='_ZN5tenon6detail7AwaiterIvED2Ev' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZN9__gnu_cxx17__normal_iteratorIPN5tenon6FutureIvEESt6vectorIS3_SaIS3_EEEC1ERKS4_' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZN9__gnu_cxx17__normal_iteratorIPN5tenon6FutureIvEESt6vectorIS3_SaIS3_EEEC2ERKS4_' is-defined='yes'/>
    <elf-symbol name='_ZN9__gnu_cxx17__normal_iteratorIPN5tenon6FutureIvEESt6vectorIS3_SaIS3_EEEC2ERKS4_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZN9__gnu_cxx17__normal_iteratorIPN5tenon6FutureIvEESt6vectorIS3_SaIS3_EEEppEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZN9__gnu_cxxeqIPN5tenon6FutureIvEESt6vectorIS3_SaIS3_EEEEbRKNS_17__normal_iteratorIT_T0_EESD_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNK5tenon6FutureIvE5validEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNK5tenon6detail10FirstError7rethrowEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNK5tenon6detail11FutureState5readyEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNK5tenon6detail11PromiseBase13final_suspendEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNK5tenon6detail11PromiseBase15initial_suspendEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNK5tenon6detail11PromiseBase19unhandled_exceptionEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNK5tenon6detail11PromiseBase5stateEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNK5tenon6detail11PromiseBase9FinalStep13await_suspendINS0_7PromiseIvEEEEvNSt7__n486116coroutine_handleIT_EE' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNK5tenon6detail12ReleaseStateclEPNS0_11FutureStateE' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNK5tenon6detail7AwaiterIvE11await_readyEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNK5tenon6detail7PromiseIvE11return_voidEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNK9__gnu_cxx17__normal_iteratorIPN5tenon6FutureIvEESt6vectorIS3_SaIS3_EEE4baseEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNK9__gnu_cxx17__normal_iteratorIPN5tenon6FutureIvEESt6vectorIS3_SaIS3_EEEdeEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNKSt10unique_ptrIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEE3getEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNKSt10unique_ptrIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEcvbEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNKSt10unique_ptrIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEptEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNKSt15__exception_ptr13exception_ptrcvbEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNKSt15__uniq_ptr_implIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEE6_M_ptrEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNKSt6atomicIN5tenon6detail11FutureState5PhaseEE4loadESt12memory_order' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNKSt7__n486113suspend_never11await_readyEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNKSt7__n486113suspend_never12await_resumeEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNKSt7__n486113suspend_never13await_suspendENS_16coroutine_handleIvEE' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNKSt7__n486114suspend_always11await_readyEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNKSt7__n486114suspend_always12await_resumeEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNKSt7__n486116coroutine_handleIN5tenon6detail7PromiseIvEEE7addressEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNKSt7__n486116coroutine_handleIN5tenon6detail7PromiseIvEEE7destroyEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNKSt7__n486116coroutine_handleIN5tenon6detail7PromiseIvEEE7promiseEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNKSt7__n486116coroutine_handleIN5tenon6detail7PromiseIvEEEcvNS0_IvEEEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSaIN5tenon6FutureIvEEED1Ev' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZNSaIN5tenon6FutureIvEEED2Ev' is-defined='yes'/>
    <elf-symbol name='_ZNSaIN5tenon6FutureIvEEED2Ev' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt10_Head_baseILm0EPN5tenon6detail11ResultStateIvEELb0EE7_M_headERKS5_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt10_Head_baseILm0EPN5tenon6detail11ResultStateIvEELb0EE7_M_headERS5_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt10_Head_baseILm1EN5tenon6detail12ReleaseStateELb1EE7_M_headERS3_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt10unique_ptrIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEE11get_deleterEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt10unique_ptrIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEC1EOS5_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt10unique_ptrIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEC2EOS5_' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZNSt10unique_ptrIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEC1EOS5_' is-defined='yes'/>
    <elf-symbol name='_ZNSt10unique_ptrIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEED1Ev' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZNSt10unique_ptrIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEED2Ev' is-defined='yes'/>
    <elf-symbol name='_ZNSt10unique_ptrIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEED2Ev' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt11_Tuple_implILm0EJPN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEE7_M_headERKS6_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt11_Tuple_implILm0EJPN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEE7_M_headERS6_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt11_Tuple_implILm0EJPN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEEC1EOS6_' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZNSt11_Tuple_implILm0EJPN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEEC2EOS6_' is-defined='yes'/>
    <elf-symbol name='_ZNSt11_Tuple_implILm0EJPN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEEC2EOS6_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt11_Tuple_implILm1EJN5tenon6detail12ReleaseStateEEE7_M_headERS3_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt11_Tuple_implILm1EJN5tenon6detail12ReleaseStateEEEC1EOS3_' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZNSt11_Tuple_implILm1EJN5tenon6detail12ReleaseStateEEEC2EOS3_' is-defined='yes'/>
    <elf-symbol name='_ZNSt11_Tuple_implILm1EJN5tenon6detail12ReleaseStateEEEC2EOS3_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt12_Destroy_auxILb0EE9__destroyIPN5tenon6FutureIvEEEEvT_S6_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt12_Vector_baseIN5tenon6FutureIvEESaIS2_EE12_Vector_implD1Ev' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt12_Vector_baseIN5tenon6FutureIvEESaIS2_EE12_Vector_implD2Ev' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZNSt12_Vector_baseIN5tenon6FutureIvEESaIS2_EE12_Vector_implD1Ev' is-defined='yes'/>
    <elf-symbol name='_ZNSt12_Vector_baseIN5tenon6FutureIvEESaIS2_EE13_M_deallocateEPS2_m' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt12_Vector_baseIN5tenon6FutureIvEESaIS2_EE19_M_get_Tp_allocatorEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt12_Vector_baseIN5tenon6FutureIvEESaIS2_EED1Ev' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZNSt12_Vector_baseIN5tenon6FutureIvEESaIS2_EED2Ev' is-defined='yes'/>
    <elf-symbol name='_ZNSt12_Vector_baseIN5tenon6FutureIvEESaIS2_EED2Ev' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt15__exception_ptr13exception_ptr4swapERS0_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt15__exception_ptr13exception_ptrC1EOS0_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt15__exception_ptr13exception_ptrC1ERKS0_' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZNSt15__exception_ptr13exception_ptrC2ERKS0_' is-defined='yes'/>
    <elf-symbol name='_ZNSt15__exception_ptr13exception_ptrC1Ev' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZNSt15__exception_ptr13exception_ptrC2Ev' is-defined='yes'/>
    <elf-symbol name='_ZNSt15__exception_ptr13exception_ptrC2EOS0_' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZNSt15__exception_ptr13exception_ptrC1EOS0_' is-defined='yes'/>
    <elf-symbol name='_ZNSt15__exception_ptr13exception_ptrC2ERKS0_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt15__exception_ptr13exception_ptrC2Ev' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt15__exception_ptr13exception_ptrD1Ev' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt15__exception_ptr13exception_ptrD2Ev' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZNSt15__exception_ptr13exception_ptrD1Ev' is-defined='yes'/>
    <elf-symbol name='_ZNSt15__exception_ptr13exception_ptraSEOS0_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt15__new_allocatorIN5tenon6FutureIvEEE10deallocateEPS2_m' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt15__uniq_ptr_dataIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateELb1ELb1EEC1EOS5_' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZNSt15__uniq_ptr_dataIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateELb1ELb1EEC2EOS5_' is-defined='yes'/>
    <elf-symbol name='_ZNSt15__uniq_ptr_dataIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateELb1ELb1EEC2EOS5_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt15__uniq_ptr_implIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEE10_M_deleterEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt15__uniq_ptr_implIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEE6_M_ptrEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt15__uniq_ptr_implIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEC1EOS5_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt15__uniq_ptr_implIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEC2EOS5_' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZNSt15__uniq_ptr_implIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEC1EOS5_' is-defined='yes'/>
    <elf-symbol name='_ZNSt16allocator_traitsISaIN5tenon6FutureIvEEEE10deallocateERS3_PS2_m' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt5tupleIJPN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEEC1EOS6_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt5tupleIJPN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEEC2EOS6_' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZNSt5tupleIJPN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEEC1EOS6_' is-defined='yes'/>
    <elf-symbol name='_ZNSt6atomicIPN5tenon6detail11FutureStateEE8exchangeES3_St12memory_order' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt6vectorIN5tenon6FutureIvEESaIS2_EE3endEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt6vectorIN5tenon6FutureIvEESaIS2_EE5beginEv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt6vectorIN5tenon6FutureIvEESaIS2_EED1Ev' type='func-type' binding='weak-binding' visibility='default-visibility' alias='_ZNSt6vectorIN5tenon6FutureIvEESaIS2_EED2Ev' is-defined='yes'/>
    <elf-symbol name='_ZNSt6vectorIN5tenon6FutureIvEESaIS2_EED2Ev' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt7__n486116coroutine_handleIN5tenon6detail7PromiseIvEEE12from_addressEPv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZNSt7__n486116coroutine_handleIvE12from_addressEPv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZSt10destroy_atIN5tenon6FutureIvEEEvPT_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZSt11__addressofIKN5tenon6detail11FutureState5PhaseEEPT_RS5_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZSt11__addressofIN5tenon6FutureIvEEEPT_RS3_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZSt12__get_helperILm0EPN5tenon6detail11ResultStateIvEEJNS1_12ReleaseStateEEERKT0_RKSt11_Tuple_implIXT_EJS6_DpT1_EE' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZSt12__get_helperILm0EPN5tenon6detail11ResultStateIvEEJNS1_12ReleaseStateEEERT0_RSt11_Tuple_implIXT_EJS6_DpT1_EE' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZSt12__get_helperILm1EN5tenon6detail12ReleaseStateEJEERT0_RSt11_Tuple_implIXT_EJS3_DpT1_EE' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZSt23__is_constant_evaluatedv' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZSt3getILm0EJPN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEERKNSt13tuple_elementIXT_ESt5tupleIJDpT0_EEE4typeERKSA_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZSt3getILm0EJPN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEERNSt13tuple_elementIXT_ESt5tupleIJDpT0_EEE4typeERSA_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZSt3getILm1EJPN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEERNSt13tuple_elementIXT_ESt5tupleIJDpT0_EEE4typeERSA_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZSt4moveIRPN5tenon6detail11ResultStateIvEEEONSt16remove_referenceIT_E4typeEOS7_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZSt4moveIRSt10unique_ptrIN5tenon6detail11ResultStateIvEENS2_12ReleaseStateEEEONSt16remove_referenceIT_E4typeEOS9_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZSt4moveIRSt5tupleIJPN5tenon6detail11ResultStateIvEENS2_12ReleaseStateEEEEONSt16remove_referenceIT_E4typeEOSA_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZSt8_DestroyIN5tenon6FutureIvEEEvPT_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZSt8_DestroyIPN5tenon6FutureIvEEEvT_S4_' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZSt8_DestroyIPN5tenon6FutureIvEES2_EvT_S4_RSaIT0_E' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZStanSt12memory_orderSt23__memory_order_modifier' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
    <elf-symbol name='_ZSteqIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEbRKSt10unique_ptrIT_T0_EDn' type='func-type' binding='weak-binding' visibility='default-visibility' is-defined='yes'/>
  </elf-function-symbols>
  <abi-instr address-size='64' path='types.cpp' language='LANG_C_plus_plus_14'>
    <type-decl name='bool' size-in-bits='8' id='c894953d'/>
    <type-decl name='char' size-in-bits='8' id='a84c031d'/>
    <type-decl name='float' size-in-bits='32' id='a6c45d85'/>
    <type-decl name='int' size-in-bits='32' id='95e97e5e'/>
    <class-decl name='shmem_team_config_t' size-in-bits='32' is-struct='yes' naming-typedef-id='6bc1be94' visibility='default' id='754944e3'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='num_contexts' type-id='95e97e5e' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tenon_atomic' size-in-bits='256' is-struct='yes' visibility='default' id='513f5d57'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='operation' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='32'>
        <var-decl name='width' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='operand' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='expected' type-id='9c313c2d' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='previous' type-id='5d6479ae' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tenon_shmem_ranges' size-in-bits='320' is-struct='yes' visibility='default' id='3a256a39'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='heap' type-id='e475ab95' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='heap_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='variables' type-id='e475ab95' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='192'>
        <var-decl name='variables_size' type-id='b59d7dce' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='variables_offset' type-id='b59d7dce' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tenon_shmem_window' size-in-bits='128' is-struct='yes' visibility='default' id='6b1f2d03'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='heap' type-id='26a90f95' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='tag' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tenon_shmem_windows' size-in-bits='132096' is-struct='yes' visibility='default' id='12148750'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='ranges' type-id='3a256a39' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='320'>
        <var-decl name='of' type-id='aad13226' visibility='default'/>
      </data-member>
    </class-decl>
    <class-decl name='tenon_task' size-in-bits='320' is-struct='yes' visibility='default' id='ebf5d0d3'>
      <data-member access='public' layout-offset-in-bits='0'>
        <var-decl name='run' type-id='8d8e4ca2' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='64'>
        <var-decl name='depth' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='96'>
        <var-decl name='place' type-id='8f92235e' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='128'>
        <var-decl name='links' type-id='acdd2069' visibility='default'/>
      </data-member>
      <data-member access='public' layout-offset-in-bits='256'>
        <var-decl name='lineage' type-id='9c313c2d' visibility='default'/>
      </data-member>
    </class-decl>
    <array-type-def dimensions='1' type-id='6b1f2d03' size-in-bits='131072' id='aad13226'>
      <subrange length='1024' type-id='f0981eeb' id='c60446f8'/>
    </array-type-def>
    <array-type-def dimensions='1' type-id='e910f903' size-in-bits='128' id='acdd2069'>
      <subrange length='2' type-id='f0981eeb' id='52efc4ef'/>
    </array-type-def>
    <typedef-decl name='__int32_t' type-id='95e97e5e' id='33f57a65'/>
    <typedef-decl name='__uint16_t' type-id='f0981eec' id='253c2d2a'/>
    <typedef-decl name='__uint32_t' type-id='f0981eed' id='62f1140c'/>
    <typedef-decl name='__uint64_t' type-id='f0981eeb' id='8910171f'/>
    <typedef-decl name='int32_t' type-id='33f57a65' id='3ff5601b'/>
    <typedef-decl name='shmem_team_config_t' type-id='754944e3' id='6bc1be94'/>
    <typedef-decl name='size_t' type-id='f0981eeb' id='b59d7dce'/>
    <typedef-decl name='tenon_atomic' type-id='513f5d57' id='102e12ce'/>
    <typedef-decl name='tenon_status' type-id='3ff5601b' id='1ee1d7fd'/>
    <typedef-decl name='uint16_t' type-id='253c2d2a' id='149c6638'/>
    <typedef-decl name='uint32_t' type-id='62f1140c' id='8f92235e'/>
    <typedef-decl name='uint64_t' type-id='8910171f' id='9c313c2d'/>
    <typedef-decl name='uintptr_t' type-id='f0981eeb' id='e475ab95'/>
    <type-decl name='unnamed-enum-underlying-type-32' is-anonymous='yes' size-in-bits='32' alignment-in-bits='32' id='9cac1fee'/>
    <type-decl name='unnamed-enum-underlying-type-8' is-anonymous='yes' size-in-bits='8' alignment-in-bits='8' id='4aba8549'/>
    <type-decl name='unsigned int' size-in-bits='32' id='f0981eed'/>
    <type-decl name='unsigned long int' size-in-bits='64' id='f0981eeb'/>
    <type-decl name='unsigned short int' size-in-bits='16' id='f0981eec'/>
    <pointer-type-def type-id='9b3b543e' size-in-bits='64' id='0bec2760'/>
    <pointer-type-def type-id='a84c031d' size-in-bits='64' id='26a90f95'/>
    <qualified-type-def type-id='7a51dc7f' const='yes' id='ce1751af'/>
    <qualified-type-def type-id='c2967eca' const='yes' id='2f6c595b'/>
    <pointer-type-def type-id='2f6c595b' size-in-bits='64' id='1890cce3'/>
    <qualified-type-def type-id='191e7da4' const='yes' id='5ea45634'/>
    <reference-type-def kind='lvalue' type-id='5ea45634' size-in-bits='64' id='0eb37e56'/>
    <qualified-type-def type-id='9b91865d' const='yes' id='1aed1d6d'/>
    <reference-type-def kind='lvalue' type-id='1aed1d6d' size-in-bits='64' id='ae451d11'/>
    <qualified-type-def type-id='108b28c0' const='yes' id='e4d457f5'/>
    <pointer-type-def type-id='e4d457f5' size-in-bits='64' id='1946540d'/>
    <qualified-type-def type-id='2b01221a' const='yes' id='231c1afd'/>
    <pointer-type-def type-id='231c1afd' size-in-bits='64' id='1c3e4075'/>
    <qualified-type-def type-id='bfb16c26' const='yes' id='b7ba6ad7'/>
    <reference-type-def kind='lvalue' type-id='b7ba6ad7' size-in-bits='64' id='2b765963'/>
    <qualified-type-def type-id='591360af' const='yes' id='1cc370d4'/>
    <reference-type-def kind='lvalue' type-id='1cc370d4' size-in-bits='64' id='39aaccf6'/>
    <pointer-type-def type-id='1cc370d4' size-in-bits='64' id='45aadfda'/>
    <qualified-type-def type-id='1b49d248' const='yes' id='0cd458e5'/>
    <qualified-type-def type-id='5f46d09f' const='yes' id='09db55a8'/>
    <reference-type-def kind='lvalue' type-id='09db55a8' size-in-bits='64' id='1247ae8a'/>
    <qualified-type-def type-id='df89ba14' const='yes' id='f630e329'/>
    <reference-type-def kind='lvalue' type-id='f630e329' size-in-bits='64' id='9df5709d'/>
    <qualified-type-def type-id='5b479856' const='yes' id='c3ff9e0f'/>
    <reference-type-def kind='lvalue' type-id='c3ff9e0f' size-in-bits='64' id='b465fa8b'/>
    <qualified-type-def type-id='07767178' const='yes' id='f4af57db'/>
    <pointer-type-def type-id='f4af57db' size-in-bits='64' id='21077063'/>
    <qualified-type-def type-id='686b9410' const='yes' id='a42988af'/>
    <reference-type-def kind='lvalue' type-id='a42988af' size-in-bits='64' id='f661efab'/>
    <qualified-type-def type-id='dcba78e6' const='yes' id='68a02b25'/>
    <pointer-type-def type-id='68a02b25' size-in-bits='64' id='c323c89d'/>
    <qualified-type-def type-id='5a659a3b' const='yes' id='2137e1a2'/>
    <reference-type-def kind='lvalue' type-id='2137e1a2' size-in-bits='64' id='cef802cc'/>
    <pointer-type-def type-id='2137e1a2' size-in-bits='64' id='d2f80918'/>
    <qualified-type-def type-id='fe014bad' const='yes' id='7a6309bc'/>
    <reference-type-def kind='lvalue' type-id='7a6309bc' size-in-bits='64' id='43e81d6e'/>
    <qualified-type-def type-id='b996f47c' const='yes' id='dfaf910b'/>
    <reference-type-def kind='lvalue' type-id='dfaf910b' size-in-bits='64' id='4e6189d7'/>
    <pointer-type-def type-id='dfaf910b' size-in-bits='64' id='426176f3'/>
    <qualified-type-def type-id='7173087a' const='yes' id='598299e5'/>
    <pointer-type-def type-id='598299e5' size-in-bits='64' id='b79820dd'/>
    <qualified-type-def type-id='e3500f09' const='yes' id='1f36afb8'/>
    <pointer-type-def type-id='1f36afb8' size-in-bits='64' id='b51662d6'/>
    <qualified-type-def type-id='738d2d98' const='yes' id='6ae0b3af'/>
    <pointer-type-def type-id='6ae0b3af' size-in-bits='64' id='c4ba9a5f'/>
    <qualified-type-def type-id='fd16214e' const='yes' id='1742d7af'/>
    <pointer-type-def type-id='1742d7af' size-in-bits='64' id='2339465f'/>
    <qualified-type-def type-id='6afb5d25' const='yes' id='9bd9f818'/>
    <pointer-type-def type-id='9bd9f818' size-in-bits='64' id='8a21b6b6'/>
    <qualified-type-def type-id='82ee1785' const='yes' id='36ed08d4'/>
    <pointer-type-def type-id='36ed08d4' size-in-bits='64' id='752527da'/>
    <qualified-type-def type-id='d765ec40' const='yes' id='6f98be01'/>
    <reference-type-def kind='lvalue' type-id='6f98be01' size-in-bits='64' id='d4735765'/>
    <pointer-type-def type-id='6f98be01' size-in-bits='64' id='d8735db1'/>
    <qualified-type-def type-id='e7371cd0' const='yes' id='59115854'/>
    <reference-type-def kind='lvalue' type-id='59115854' size-in-bits='64' id='a84e3b76'/>
    <pointer-type-def type-id='59115854' size-in-bits='64' id='b44e4e5a'/>
    <qualified-type-def type-id='e1ca4d57' const='yes' id='826c00de'/>
    <pointer-type-def type-id='826c00de' size-in-bits='64' id='4405801c'/>
    <qualified-type-def type-id='0a492893' const='yes' id='3aa11cd4'/>
    <pointer-type-def type-id='3aa11cd4' size-in-bits='64' id='49a0a3da'/>
    <qualified-type-def type-id='2a8af22e' const='yes' id='7a546cab'/>
    <pointer-type-def type-id='7a546cab' size-in-bits='64' id='13e6cf13'/>
    <qualified-type-def type-id='6087fa3b' const='yes' id='3a42b26e'/>
    <reference-type-def kind='lvalue' type-id='3a42b26e' size-in-bits='64' id='fefea758'/>
    <qualified-type-def type-id='52b7840d' const='yes' id='b784943c'/>
    <reference-type-def kind='lvalue' type-id='b784943c' size-in-bits='64' id='ffb524ee'/>
    <qualified-type-def type-id='0f205f98' const='yes' id='1bacecd1'/>
    <pointer-type-def type-id='1bacecd1' size-in-bits='64' id='8c390f21'/>
    <qualified-type-def type-id='ff8c00a8' const='yes' id='51628b01'/>
    <reference-type-def kind='lvalue' type-id='51628b01' size-in-bits='64' id='45210e65'/>
    <qualified-type-def type-id='53677113' const='yes' id='e1d97106'/>
    <pointer-type-def type-id='e1d97106' size-in-bits='64' id='b54d2844'/>
    <qualified-type-def type-id='d87905dd' const='yes' id='c7ae2920'/>
    <pointer-type-def type-id='c7ae2920' size-in-bits='64' id='612a9abe'/>
    <qualified-type-def type-id='de79be94' const='yes' id='13110edd'/>
    <pointer-type-def type-id='13110edd' size-in-bits='64' id='fada8ed5'/>
    <qualified-type-def type-id='22ffc45a' const='yes' id='05b8b4ed'/>
    <pointer-type-def type-id='05b8b4ed' size-in-bits='64' id='c8c49545'/>
    <qualified-type-def type-id='68e6d114' const='yes' id='817c4b6d'/>
    <pointer-type-def type-id='817c4b6d' size-in-bits='64' id='1daa80c5'/>
    <qualified-type-def type-id='a8f3aa64' const='yes' id='d6b399a3'/>
    <reference-type-def kind='lvalue' type-id='d6b399a3' size-in-bits='64' id='81baac5f'/>
    <pointer-type-def type-id='d6b399a3' size-in-bits='64' id='85bab2ab'/>
    <qualified-type-def type-id='55270bf4' const='yes' id='5dd2b2b3'/>
    <pointer-type-def type-id='5dd2b2b3' size-in-bits='64' id='4baf26db'/>
    <qualified-type-def type-id='73575671' const='yes' id='a8fc0e36'/>
    <reference-type-def kind='lvalue' type-id='a8fc0e36' size-in-bits='64' id='14ca2330'/>
    <qualified-type-def type-id='249b5b1e' const='yes' id='aa54e13d'/>
    <pointer-type-def type-id='aa54e13d' size-in-bits='64' id='3a9e5735'/>
    <qualified-type-def type-id='14472f99' const='yes' id='9d6571be'/>
    <pointer-type-def type-id='9d6571be' size-in-bits='64' id='5ab1cbfc'/>
    <qualified-type-def type-id='102e12ce' const='yes' id='a3af0afe'/>
    <reference-type-def kind='lvalue' type-id='a3af0afe' size-in-bits='64' id='848e1208'/>
    <pointer-type-def type-id='c2967eca' size-in-bits='64' id='4347f468'/>
    <pointer-type-def type-id='108b28c0' size-in-bits='64' id='e6bb98f6'/>
    <reference-type-def kind='lvalue' type-id='2b01221a' size-in-bits='64' id='8a79979c'/>
    <pointer-type-def type-id='2b01221a' size-in-bits='64' id='8e799de8'/>
    <pointer-type-def type-id='591360af' size-in-bits='64' id='5ab298e7'/>
    <reference-type-def kind='lvalue' type-id='df89ba14' size-in-bits='64' id='7cb4e52e'/>
    <pointer-type-def type-id='df89ba14' size-in-bits='64' id='78b4dee2'/>
    <reference-type-def kind='lvalue' type-id='e4bd5d2a' size-in-bits='64' id='392ca18c'/>
    <pointer-type-def type-id='e4bd5d2a' size-in-bits='64' id='3d2ca7d8'/>
    <pointer-type-def type-id='07767178' size-in-bits='64' id='6d59d72e'/>
    <reference-type-def kind='lvalue' type-id='dcba78e6' size-in-bits='64' id='1b6467e8'/>
    <pointer-type-def type-id='dcba78e6' size-in-bits='64' id='1764619c'/>
    <reference-type-def kind='lvalue' type-id='5a659a3b' size-in-bits='64' id='2015fe8f'/>
    <pointer-type-def type-id='5a659a3b' size-in-bits='64' id='241604db'/>
    <reference-type-def kind='lvalue' type-id='b996f47c' size-in-bits='64' id='ffc38e66'/>
    <pointer-type-def type-id='b996f47c' size-in-bits='64' id='0bc3a14a'/>
    <reference-type-def kind='lvalue' type-id='7173087a' size-in-bits='64' id='b3f2b26c'/>
    <pointer-type-def type-id='7173087a' size-in-bits='64' id='b7f2b8b8'/>
    <pointer-type-def type-id='a207232c' size-in-bits='64' id='7f32690a'/>
    <pointer-type-def type-id='fa943807' size-in-bits='64' id='7c0a950f'/>
    <reference-type-def kind='lvalue' type-id='6cb04516' size-in-bits='64' id='49bc70d8'/>
    <pointer-type-def type-id='6cb04516' size-in-bits='64' id='45bc6a8c'/>
    <pointer-type-def type-id='e3500f09' size-in-bits='64' id='7bbff6b1'/>
    <pointer-type-def type-id='738d2d98' size-in-bits='64' id='e77d28ae'/>
    <reference-type-def kind='lvalue' type-id='d765ec40' size-in-bits='64' id='884d3baa'/>
    <pointer-type-def type-id='d765ec40' size-in-bits='64' id='7c4d28c6'/>
    <pointer-type-def type-id='e1ca4d57' size-in-bits='64' id='fa572daf'/>
    <pointer-type-def type-id='0a492893' size-in-bits='64' id='89406563'/>
    <pointer-type-def type-id='2e217232' size-in-bits='64' id='cf2f9720'/>
    <reference-type-def kind='lvalue' type-id='2a8af22e' size-in-bits='64' id='3372c5d0'/>
    <reference-type-def kind='rvalue' type-id='2a8af22e' size-in-bits='64' id='f3ada242'/>
    <pointer-type-def type-id='2a8af22e' size-in-bits='64' id='3f72d8b4'/>
    <pointer-type-def type-id='0f205f98' size-in-bits='64' id='a99e77be'/>
    <pointer-type-def type-id='a05b9480' size-in-bits='64' id='c7b71e86'/>
    <pointer-type-def type-id='be7e1ab5' size-in-bits='64' id='b21a4885'/>
    <pointer-type-def type-id='53677113' size-in-bits='64' id='43214823'/>
    <pointer-type-def type-id='de79be94' size-in-bits='64' id='e14e0772'/>
    <reference-type-def kind='lvalue' type-id='a8f3aa64' size-in-bits='64' id='0d0160be'/>
    <reference-type-def kind='rvalue' type-id='a8f3aa64' size-in-bits='64' id='112b0f48'/>
    <pointer-type-def type-id='a8f3aa64' size-in-bits='64' id='09015a72'/>
    <reference-type-def kind='lvalue' type-id='249b5b1e' size-in-bits='64' id='ea6b1620'/>
    <reference-type-def kind='lvalue' type-id='b336e461' size-in-bits='64' id='f2d2855d'/>
    <pointer-type-def type-id='b336e461' size-in-bits='64' id='e6d27279'/>
    <reference-type-def kind='lvalue' type-id='147e84a6' size-in-bits='64' id='cd5e2d68'/>
    <pointer-type-def type-id='147e84a6' size-in-bits='64' id='c95e271c'/>
    <qualified-type-def type-id='c95e271c' const='yes' id='29136a07'/>
    <reference-type-def kind='lvalue' type-id='29136a07' size-in-bits='64' id='ca9011f3'/>
    <reference-type-def kind='lvalue' type-id='c95e271c' size-in-bits='64' id='3937c04e'/>
    <reference-type-def kind='lvalue' type-id='d3d2c03e' size-in-bits='64' id='60cc0bb0'/>
    <pointer-type-def type-id='d3d2c03e' size-in-bits='64' id='6ccc1e94'/>
    <pointer-type-def type-id='14472f99' size-in-bits='64' id='32c199e1'/>
    <pointer-type-def type-id='ebf5d0d3' size-in-bits='64' id='e910f903'/>
    <pointer-type-def type-id='08bcadef' size-in-bits='64' id='b7a6df43'/>
    <pointer-type-def type-id='9c313c2d' size-in-bits='64' id='5d6479ae'/>
    <pointer-type-def type-id='66d97d34' size-in-bits='64' id='aaadb2fe'/>
    <pointer-type-def type-id='f1ab0d40' size-in-bits='64' id='8d8e4ca2'/>
    <pointer-type-def type-id='3731b2d7' size-in-bits='64' id='0d3bd51b'/>
    <pointer-type-def type-id='a3d66573' size-in-bits='64' id='e4db710f'/>
    <pointer-type-def type-id='609191f2' size-in-bits='64' id='76794904'/>
    <pointer-type-def type-id='48b5725f' size-in-bits='64' id='eaa32e2f'/>
    <type-decl name='void' id='48b5725f'/>
    <namespace-decl name='tenon'>
      <class-decl name='Collectives' size-in-bits='256' visibility='default' id='c2967eca'>
        <member-type access='private'>
          <typedef-decl name='Request' type-id='b336e461' id='191e7da4'/>
        </member-type>
        <member-type access='private'>
          <typedef-decl name='UnequalRequest' type-id='88036a3e' id='9b91865d'/>
        </member-type>
        <data-member access='private' layout-offset-in-bits='128'>
          <var-decl name='state_' type-id='45bc6a8c' visibility='default'/>
        </data-member>
        <data-member access='private' layout-offset-in-bits='192'>
          <var-decl name='rank_' type-id='95e97e5e' visibility='default'/>
        </data-member>
        <data-member access='private' layout-offset-in-bits='224'>
          <var-decl name='size_' type-id='95e97e5e' visibility='default'/>
        </data-member>
      </class-decl>
      <class-decl name='Error' size-in-bits='128' visibility='default' id='e94e12e1'/>
      <class-decl name='Future&lt;tenon::Status&gt;' size-in-bits='64' visibility='default' id='108b28c0'/>
      <class-decl name='Future&lt;void&gt;' size-in-bits='64' visibility='default' id='2b01221a'>
        <member-type access='public'>
          <typedef-decl name='promise_type' type-id='d87905dd' id='d0a3ba67'/>
        </member-type>
        <member-function access='public' const='yes'>
          <function-decl name='valid' mangled-name='_ZNK5tenon6FutureIvE5validEv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZNK5tenon6FutureIvE5validEv'>
            <parameter type-id='1c3e4075' is-artificial='yes'/>
            <return type-id='c894953d'/>
          </function-decl>
        </member-function>
        <member-function access='public'>
          <function-decl name='operator co_await' mangled-name='_ZN5tenon6FutureIvEawEv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZN5tenon6FutureIvEawEv'>
            <parameter type-id='8e799de8' is-artificial='yes'/>
            <return type-id='e3500f09'/>
          </function-decl>
        </member-function>
      </class-decl>
      <class-decl name='Layout' size-in-bits='512' visibility='default' id='591360af'>
        <member-type access='public'>
          <class-decl name='Run' size-in-bits='128' is-struct='yes' visibility='default' id='1b49d248'>
            <data-member access='public' layout-offset-in-bits='0'>
              <var-decl name='offset' type-id='7a51dc7f' visibility='default'/>
            </data-member>
            <data-member access='public' layout-offset-in-bits='64'>
              <var-decl name='length' type-id='7a51dc7f' visibility='default'/>
            </data-member>
          </class-decl>
        </member-type>
        <data-member access='private' layout-offset-in-bits='192'>
          <var-decl name='count_' type-id='7a51dc7f' visibility='default'/>
        </data-member>
        <data-member access='private' layout-offset-in-bits='256'>
          <var-decl name='stride_' type-id='7a51dc7f' visibility='default'/>
        </data-member>
        <data-member access='private' layout-offset-in-bits='320'>
          <var-decl name='size_' type-id='7a51dc7f' visibility='default'/>
        </data-member>
        <data-member access='private' layout-offset-in-bits='384'>
          <var-decl name='extent_' type-id='7a51dc7f' visibility='default'/>
        </data-member>
        <data-member access='private' layout-offset-in-bits='448'>
          <var-decl name='is_monotonic_' type-id='c894953d' visibility='default'/>
        </data-member>
      </class-decl>
      <class-decl name='Mutex' size-in-bits='512' visibility='default' id='df89ba14'>
        <member-type access='private'>
          <class-decl name='Waiter' is-struct='yes' visibility='default' is-declaration-only='yes' id='e4bd5d2a'/>
        </member-type>
        <data-member access='private' layout-offset-in-bits='384'>
          <var-decl name='first_' type-id='3d2ca7d8' visibility='default'/>
        </data-member>
        <data-member access='private' layout-offset-in-bits='448'>
          <var-decl name='last_' type-id='3d2ca7d8' visibility='default'/>
        </data-member>
      </class-decl>
      <class-decl name='PeerFailed' size-in-bits='192' visibility='default' id='07767178'>
        <base-class access='public' layout-offset-in-bits='0' type-id='e94e12e1'/>
        <data-member access='private' layout-offset-in-bits='128'>
          <var-decl name='rank_' type-id='95e97e5e' visibility='default'/>
        </data-member>
      </class-decl>
      <class-decl name='Reader' size-in-bits='128' visibility='default' id='dcba78e6'/>
      <class-decl name='Runtime' size-in-bits='384' visibility='default' id='5a659a3b'>
        <data-member access='private' static='yes'>
          <var-decl name='most_parts' type-id='ce1751af' mangled-name='_ZN5tenon7Runtime10most_partsE' visibility='default'/>
        </data-member>
        <data-member access='private' layout-offset-in-bits='128'>
          <var-decl name='world_' type-id='b996f47c' visibility='default'/>
        </data-member>
      </class-decl>
      <class-decl name='Team' size-in-bits='256' visibility='default' id='b996f47c'>
        <base-class access='public' layout-offset-in-bits='0' type-id='c2967eca'/>
      </class-decl>
      <class-decl name='Writer' size-in-bits='192' visibility='default' id='7173087a'/>
      <enum-decl name='BuildOn' id='0d136e9f'>
        <underlying-type type-id='4aba8549'/>
        <enumerator name='root' value='0'/>
        <enumerator name='node' value='1'/>
        <enumerator name='process' value='2'/>
      </enum-decl>
      <enum-decl name='SignalOp' id='01907191'>
        <underlying-type type-id='4aba8549'/>
        <enumerator name='set' value='0'/>
        <enumerator name='add' value='1'/>
      </enum-decl>
      <class-decl name='BuildInputs' size-in-bits='960' is-struct='yes' visibility='default' id='6a73c7e6'/>
      <class-decl name='BuildOptions' size-in-bits='640' is-struct='yes' visibility='default' id='855a9267'>
        <data-member access='public' layout-offset-in-bits='576'>
          <var-decl name='build_on' type-id='0d136e9f' visibility='default'/>
        </data-member>
      </class-decl>
      <class-decl name='Gathering' size-in-bits='320' is-struct='yes' visibility='default' id='bfb16c26'>
        <data-member access='public' layout-offset-in-bits='0'>
          <var-decl name='rank' type-id='95e97e5e' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='32'>
          <var-decl name='size' type-id='95e97e5e' visibility='default'/>
        </data-member>
      </class-decl>
      <class-decl name='MailboxOptions' size-in-bits='8' is-struct='yes' visibility='default' id='5f46d09f'>
        <data-member access='public' layout-offset-in-bits='0'>
          <var-decl name='any_thread' type-id='c894953d' visibility='default'/>
        </data-member>
      </class-decl>
      <class-decl name='Named' size-in-bits='320' is-struct='yes' visibility='default' id='5b479856'>
        <data-member access='public' layout-offset-in-bits='256'>
          <var-decl name='priority' type-id='95e97e5e' visibility='default'/>
        </data-member>
      </class-decl>
      <class-decl name='ProcedureOptions' size-in-bits='8' is-struct='yes' visibility='default' id='686b9410'>
        <data-member access='public' layout-offset-in-bits='0'>
          <var-decl name='one_at_a_time' type-id='c894953d' visibility='default'/>
        </data-member>
      </class-decl>
      <class-decl name='RegistrationCounters' size-in-bits='256' is-struct='yes' visibility='default' id='ce36f1fd'>
        <data-member access='public' layout-offset-in-bits='0'>
          <var-decl name='hits' type-id='9c313c2d' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='64'>
          <var-decl name='misses' type-id='9c313c2d' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='128'>
          <var-decl name='evictions' type-id='9c313c2d' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='192'>
          <var-decl name='invalidations' type-id='9c313c2d' visibility='default'/>
        </data-member>
      </class-decl>
      <class-decl name='SharedTypes' size-in-bits='142336' is-struct='yes' visibility='default' id='fe014bad'>
        <data-member access='public' layout-offset-in-bits='0'>
          <var-decl name='build_inputs' type-id='6a73c7e6' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='960'>
          <var-decl name='build_options' type-id='855a9267' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='1600'>
          <var-decl name='float16' type-id='554685d7' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='1664'>
          <var-decl name='gathering' type-id='bfb16c26' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='1984'>
          <var-decl name='layout' type-id='591360af' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='2496'>
          <var-decl name='mailbox_options' type-id='5f46d09f' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='2560'>
          <var-decl name='mutex' type-id='df89ba14' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='3072'>
          <var-decl name='named' type-id='5b479856' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='3392'>
          <var-decl name='peer_failed' type-id='07767178' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='3584'>
          <var-decl name='procedure_options' type-id='686b9410' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='3648'>
          <var-decl name='registration_counters' type-id='ce36f1fd' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='3904'>
          <var-decl name='runtime' type-id='5a659a3b' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='4288'>
          <var-decl name='signal_op' type-id='01907191' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='4352'>
          <var-decl name='status' type-id='1944fbdf' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='4480'>
          <var-decl name='worker_counters' type-id='0391d22e' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='4672'>
          <var-decl name='element_type' type-id='8eb180a0' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='4736'>
          <var-decl name='function_ref' type-id='fd16214e' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='4864'>
          <var-decl name='future_state' type-id='7c4d28c6' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='4928'>
          <var-decl name='job_tasks' type-id='89406563' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='4992'>
          <var-decl name='lane' type-id='2e217232' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='5248'>
          <var-decl name='mailbox_handle' type-id='2a8af22e' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='5568'>
          <var-decl name='message_buffer' type-id='52b7840d' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='5824'>
          <var-decl name='message_sink' type-id='a99e77be' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='5888'>
          <var-decl name='object_request' type-id='ff8c00a8' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='6272'>
          <var-decl name='procedure_body' type-id='b21a4885' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='6336'>
          <var-decl name='procedure_handle' type-id='53677113' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='6464'>
          <var-decl name='reducer' type-id='68e6d114' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='6656'>
          <var-decl name='region' type-id='a8f3aa64' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='7104'>
          <var-decl name='request' type-id='b336e461' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='7872'>
          <var-decl name='resumption' type-id='d3d2c03e' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='8384'>
          <var-decl name='rma_mode' type-id='420c03b3' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='8512'>
          <var-decl name='unequal_request' type-id='88036a3e' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='9536'>
          <var-decl name='team_config' type-id='6bc1be94' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='10240'>
          <var-decl name='windows' type-id='12148750' visibility='default'/>
        </data-member>
      </class-decl>
      <class-decl name='Status' size-in-bits='128' is-struct='yes' visibility='default' id='1944fbdf'>
        <data-member access='public' layout-offset-in-bits='0'>
          <var-decl name='source' type-id='95e97e5e' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='32'>
          <var-decl name='tag' type-id='95e97e5e' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='64'>
          <var-decl name='count' type-id='7a51dc7f' visibility='default'/>
        </data-member>
      </class-decl>
      <class-decl name='WorkerCounters' size-in-bits='192' is-struct='yes' visibility='default' id='0391d22e'>
        <data-member access='public' layout-offset-in-bits='0'>
          <var-decl name='run' type-id='9c313c2d' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='64'>
          <var-decl name='stolen' type-id='9c313c2d' visibility='default'/>
        </data-member>
        <data-member access='public' layout-offset-in-bits='128'>
          <var-decl name='slept' type-id='9c313c2d' visibility='default'/>
        </data-member>
      </class-decl>
      <typedef-decl name='Float16' type-id='e1ca4d57' id='554685d7'/>
      <function-decl name='show' mangled-name='_ZN5tenon4showERKNS_11SharedTypesE' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZN5tenon4showERKNS_11SharedTypesE'>
        <parameter type-id='43e81d6e'/>
        <return type-id='48b5725f'/>
      </function-decl>
      <namespace-decl name='detail'>
        <class-decl name='Awaiter&lt;void&gt;' size-in-bits='640' visibility='default' id='e3500f09'>
          <data-member access='private' layout-offset-in-bits='64'>
            <var-decl name='awaiting_' type-id='7c4d28c6' visibility='default'/>
          </data-member>
          <data-member access='private' layout-offset-in-bits='128'>
            <var-decl name='resumption_' type-id='d3d2c03e' visibility='default'/>
          </data-member>
          <member-function access='public'>
            <function-decl name='Awaiter' mangled-name='_ZN5tenon6detail7AwaiterIvEC4ESt10unique_ptrINS0_11ResultStateIvEENS0_12ReleaseStateEE' visibility='default' binding='global' size-in-bits='64'>
              <parameter type-id='7bbff6b1' is-artificial='yes'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
          <member-function access='public'>
            <function-decl name='Awaiter' mangled-name='_ZN5tenon6detail7AwaiterIvEC2ESt10unique_ptrINS0_11ResultStateIvEENS0_12ReleaseStateEE' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZN5tenon6detail7AwaiterIvEC2ESt10unique_ptrINS0_11ResultStateIvEENS0_12ReleaseStateEE'>
              <parameter type-id='7bbff6b1' is-artificial='yes'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
          <member-function access='public'>
            <function-decl name='await_resume' mangled-name='_ZN5tenon6detail7AwaiterIvE12await_resumeEv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZN5tenon6detail7AwaiterIvE12await_resumeEv'>
              <parameter type-id='7bbff6b1' is-artificial='yes'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
          <member-function access='public'>
            <function-decl name='await_suspend&lt;tenon::detail::Promise&lt;void&gt; &gt;' mangled-name='_ZN5tenon6detail7AwaiterIvE13await_suspendINS0_7PromiseIvEEEEbNSt7__n486116coroutine_handleIT_EE' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZN5tenon6detail7AwaiterIvE13await_suspendINS0_7PromiseIvEEEEbNSt7__n486116coroutine_handleIT_EE'>
              <parameter type-id='7bbff6b1' is-artificial='yes'/>
              <return type-id='c894953d'/>
            </function-decl>
          </member-function>
          <member-function access='public' const='yes'>
            <function-decl name='await_ready' mangled-name='_ZNK5tenon6detail7AwaiterIvE11await_readyEv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZNK5tenon6detail7AwaiterIvE11await_readyEv'>
              <parameter type-id='b51662d6' is-artificial='yes'/>
              <return type-id='c894953d'/>
            </function-decl>
          </member-function>
        </class-decl>
        <class-decl name='FirstError' size-in-bits='64' visibility='default' id='738d2d98'>
          <member-function access='public' const='yes'>
            <function-decl name='rethrow' mangled-name='_ZNK5tenon6detail10FirstError7rethrowEv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZNK5tenon6detail10FirstError7rethrowEv'>
              <parameter type-id='c4ba9a5f' is-artificial='yes'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
          <member-function access='public'>
            <function-decl name='keep_current' mangled-name='_ZN5tenon6detail10FirstError12keep_currentEv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZN5tenon6detail10FirstError12keep_currentEv'>
              <parameter type-id='e77d28ae' is-artificial='yes'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
        </class-decl>
        <class-decl name='FunctionRef&lt;bool()&gt;' size-in-bits='128' visibility='default' id='fd16214e'>
          <data-member access='private' layout-offset-in-bits='0'>
            <var-decl name='callable_' type-id='eaa32e2f' visibility='default'/>
          </data-member>
          <data-member access='private' layout-offset-in-bits='64'>
            <var-decl name='call_' type-id='0bec2760' visibility='default'/>
          </data-member>
        </class-decl>
        <class-decl name='FunctionRef&lt;void(tenon::Reader&amp;)&gt;' size-in-bits='128' visibility='default' id='6afb5d25'>
          <data-member access='private' layout-offset-in-bits='0'>
            <var-decl name='callable_' type-id='eaa32e2f' visibility='default'/>
          </data-member>
          <data-member access='private' layout-offset-in-bits='64'>
            <var-decl name='call_' type-id='0d3bd51b' visibility='default'/>
          </data-member>
        </class-decl>
        <class-decl name='FunctionRef&lt;void(tenon::Writer&amp;)&gt;' size-in-bits='128' visibility='default' id='82ee1785'>
          <data-member access='private' layout-offset-in-bits='0'>
            <var-decl name='callable_' type-id='eaa32e2f' visibility='default'/>
          </data-member>
          <data-member access='private' layout-offset-in-bits='64'>
            <var-decl name='call_' type-id='e4db710f' visibility='default'/>
          </data-member>
        </class-decl>
        <class-decl name='FutureState' size-in-bits='768' visibility='default' id='d765ec40'>
          <base-class access='private' layout-offset-in-bits='64' type-id='ebf5d0d3'/>
          <member-type access='public'>
            <enum-decl name='Kind' id='a8f619ab'>
              <underlying-type type-id='4aba8549'/>
              <enumerator name='coroutine' value='0'/>
              <enumerator name='task' value='1'/>
              <enumerator name='job' value='2'/>
              <enumerator name='call' value='3'/>
              <enumerator name='collective' value='4'/>
              <enumerator name='answer' value='5'/>
              <enumerator name='message' value='6'/>
            </enum-decl>
          </member-type>
          <member-type access='private'>
            <enum-decl name='Phase' id='e7371cd0'>
              <underlying-type type-id='4aba8549'/>
              <enumerator name='pending' value='0'/>
              <enumerator name='awaited' value='1'/>
              <enumerator name='ready' value='2'/>
              <enumerator name='watched' value='3'/>
              <enumerator name='awaited_and_watched' value='4'/>
              <enumerator name='resumed_by_waiter' value='5'/>
            </enum-decl>
          </member-type>
          <member-type access='private'>
            <enum-decl name='Report' id='7d9d2653'>
              <underlying-type type-id='4aba8549'/>
              <enumerator name='never' value='0'/>
              <enumerator name='directly' value='1'/>
              <enumerator name='through_pool' value='2'/>
            </enum-decl>
          </member-type>
          <data-member access='private' layout-offset-in-bits='456'>
            <var-decl name='kind_' type-id='a8f619ab' visibility='default'/>
          </data-member>
          <data-member access='private' layout-offset-in-bits='464'>
            <var-decl name='report_' type-id='7d9d2653' visibility='default'/>
          </data-member>
          <data-member access='private' layout-offset-in-bits='640'>
            <var-decl name='resumption_' type-id='6ccc1e94' visibility='default'/>
          </data-member>
          <member-function access='protected'>
            <function-decl name='rethrow_any_error' mangled-name='_ZN5tenon6detail11FutureState17rethrow_any_errorEv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZN5tenon6detail11FutureState17rethrow_any_errorEv'>
              <parameter type-id='7c4d28c6' is-artificial='yes'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
          <member-function access='public'>
            <function-decl name='release' mangled-name='_ZN5tenon6detail11FutureState7releaseEv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZN5tenon6detail11FutureState7releaseEv'>
              <parameter type-id='7c4d28c6' is-artificial='yes'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
          <member-function access='public'>
            <function-decl name='stop_awaiting' mangled-name='_ZN5tenon6detail11FutureState13stop_awaitingEv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZN5tenon6detail11FutureState13stop_awaitingEv'>
              <parameter type-id='7c4d28c6' is-artificial='yes'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
          <member-function access='public' const='yes'>
            <function-decl name='ready' mangled-name='_ZNK5tenon6detail11FutureState5readyEv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZNK5tenon6detail11FutureState5readyEv'>
              <parameter type-id='d8735db1' is-artificial='yes'/>
              <return type-id='c894953d'/>
            </function-decl>
          </member-function>
          <member-function access='protected' destructor='yes' vtable-offset='-1'>
            <function-decl name='~FutureState' mangled-name='_ZN5tenon6detail11FutureStateD4Ev' visibility='default' binding='global' size-in-bits='64'>
              <parameter type-id='7c4d28c6' is-artificial='yes'/>
              <parameter type-id='95e97e5e' is-artificial='yes'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
          <member-function access='protected' vtable-offset='2'>
            <function-decl name='execute' mangled-name='_ZN5tenon6detail11FutureState7executeEv' visibility='default' binding='global' size-in-bits='64'>
              <parameter type-id='7c4d28c6' is-artificial='yes'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
          <member-function access='protected' vtable-offset='3'>
            <function-decl name='give_up' mangled-name='_ZN5tenon6detail11FutureState7give_upENSt15__exception_ptr13exception_ptrEb' visibility='default' binding='global' size-in-bits='64'>
              <parameter type-id='7c4d28c6' is-artificial='yes'/>
              <parameter type-id='c894953d'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
        </class-decl>
        <class-decl name='Half&lt;tenon::detail::Binary16Format&gt;' size-in-bits='16' visibility='default' id='e1ca4d57'>
          <data-member access='private' layout-offset-in-bits='0'>
            <var-decl name='bits_' type-id='149c6638' visibility='default'/>
          </data-member>
        </class-decl>
        <class-decl name='JobTasks' size-in-bits='64' visibility='default' id='0a492893'>
          <member-function access='public' destructor='yes' vtable-offset='-1'>
            <function-decl name='~JobTasks' mangled-name='_ZN5tenon6detail8JobTasksD4Ev' visibility='default' binding='global' size-in-bits='64'>
              <parameter type-id='89406563' is-artificial='yes'/>
              <parameter type-id='95e97e5e' is-artificial='yes'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
          <member-function access='public' const='yes' vtable-offset='2'>
            <function-decl name='size' mangled-name='_ZNK5tenon6detail8JobTasks4sizeEv' visibility='default' binding='global' size-in-bits='64'>
              <parameter type-id='49a0a3da' is-artificial='yes'/>
              <return type-id='7a51dc7f'/>
            </function-decl>
          </member-function>
          <member-function access='public' vtable-offset='3'>
            <function-decl name='run' mangled-name='_ZN5tenon6detail8JobTasks3runEm' visibility='default' binding='global' size-in-bits='64'>
              <parameter type-id='89406563' is-artificial='yes'/>
              <parameter type-id='7a51dc7f'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
        </class-decl>
        <class-decl name='MailboxHandle' size-in-bits='320' visibility='default' id='2a8af22e'>
          <member-type access='public'>
            <class-decl name='View' size-in-bits='192' is-struct='yes' visibility='default' id='6087fa3b'>
              <data-member access='public' layout-offset-in-bits='0'>
                <var-decl name='lanes' type-id='cf2f9720' visibility='default'/>
              </data-member>
              <data-member access='public' layout-offset-in-bits='64'>
                <var-decl name='thread' type-id='eaa32e2f' visibility='default'/>
              </data-member>
              <data-member access='public' layout-offset-in-bits='128'>
                <var-decl name='ranks' type-id='f0981eed' visibility='default'/>
              </data-member>
            </class-decl>
          </member-type>
          <data-member access='private' layout-offset-in-bits='0'>
            <var-decl name='view_' type-id='6087fa3b' visibility='default'/>
          </data-member>
        </class-decl>
        <class-decl name='MessageSink' size-in-bits='128' visibility='default' id='0f205f98'>
          <member-type access='public'>
            <class-decl name='Incoming' size-in-bits='64' visibility='default' id='a05b9480'>
              <member-function access='public' destructor='yes' vtable-offset='-1'>
                <function-decl name='~Incoming' mangled-name='_ZN5tenon6detail11MessageSink8IncomingD4Ev' visibility='default' binding='global' size-in-bits='64'>
                  <parameter type-id='c7b71e86' is-artificial='yes'/>
                  <parameter type-id='95e97e5e' is-artificial='yes'/>
                  <return type-id='48b5725f'/>
                </function-decl>
              </member-function>
              <member-function access='public' vtable-offset='2'>
                <function-decl name='bytes' mangled-name='_ZN5tenon6detail11MessageSink8Incoming5bytesEv' visibility='default' binding='global' size-in-bits='64'>
                  <parameter type-id='c7b71e86' is-artificial='yes'/>
                  <return type-id='48b5725f'/>
                </function-decl>
              </member-function>
              <member-function access='public' vtable-offset='3'>
                <function-decl name='handle' mangled-name='_ZN5tenon6detail11MessageSink8Incoming6handleEi' visibility='default' binding='global' size-in-bits='64'>
                  <parameter type-id='c7b71e86' is-artificial='yes'/>
                  <parameter type-id='95e97e5e'/>
                  <return type-id='48b5725f'/>
                </function-decl>
              </member-function>
            </class-decl>
          </member-type>
          <member-function access='public' destructor='yes' vtable-offset='-1'>
            <function-decl name='~MessageSink' mangled-name='_ZN5tenon6detail11MessageSinkD4Ev' visibility='default' binding='global' size-in-bits='64'>
              <parameter type-id='a99e77be' is-artificial='yes'/>
              <parameter type-id='95e97e5e' is-artificial='yes'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
          <member-function access='public' vtable-offset='2'>
            <function-decl name='handle_one' mangled-name='_ZN5tenon6detail11MessageSink10handle_oneEiSt4spanIKSt4byteLm18446744073709551615EE' visibility='default' binding='global' size-in-bits='64'>
              <parameter type-id='a99e77be' is-artificial='yes'/>
              <parameter type-id='95e97e5e'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
          <member-function access='public' vtable-offset='3'>
            <function-decl name='handle_batch' mangled-name='_ZN5tenon6detail11MessageSink12handle_batchEiSt4spanIKSt4byteLm18446744073709551615EE' visibility='default' binding='global' size-in-bits='64'>
              <parameter type-id='a99e77be' is-artificial='yes'/>
              <parameter type-id='95e97e5e'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
          <member-function access='public' vtable-offset='4'>
            <function-decl name='expect' mangled-name='_ZN5tenon6detail11MessageSink6expectEm' visibility='default' binding='global' size-in-bits='64'>
              <parameter type-id='a99e77be' is-artificial='yes'/>
              <parameter type-id='7a51dc7f'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
        </class-decl>
        <class-decl name='ProcedureBody' size-in-bits='64' visibility='default' id='be7e1ab5'>
          <member-function access='public' destructor='yes' vtable-offset='-1'>
            <function-decl name='~ProcedureBody' mangled-name='_ZN5tenon6detail13ProcedureBodyD4Ev' visibility='default' binding='global' size-in-bits='64'>
              <parameter type-id='b21a4885' is-artificial='yes'/>
              <parameter type-id='95e97e5e' is-artificial='yes'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
          <member-function access='public' vtable-offset='2'>
            <function-decl name='serve' mangled-name='_ZN5tenon6detail13ProcedureBody5serveENS_6ReaderERNS_6WriterE' visibility='default' binding='global' size-in-bits='64'>
              <parameter type-id='b21a4885' is-artificial='yes'/>
              <parameter type-id='dcba78e6'/>
              <parameter type-id='b3f2b26c'/>
              <return type-id='2b01221a'/>
            </function-decl>
          </member-function>
        </class-decl>
        <class-decl name='ProcedureHandle' size-in-bits='128' visibility='default' id='53677113'/>
        <class-decl name='PromiseBase' size-in-bits='64' visibility='default' id='de79be94'>
          <member-type access='public'>
            <class-decl name='FinalStep' size-in-bits='8' is-struct='yes' visibility='default' id='22ffc45a'>
              <member-function access='public' const='yes'>
                <function-decl name='await_suspend&lt;tenon::detail::Promise&lt;void&gt; &gt;' mangled-name='_ZNK5tenon6detail11PromiseBase9FinalStep13await_suspendINS0_7PromiseIvEEEEvNSt7__n486116coroutine_handleIT_EE' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZNK5tenon6detail11PromiseBase9FinalStep13await_suspendINS0_7PromiseIvEEEEvNSt7__n486116coroutine_handleIT_EE'>
                  <parameter type-id='c8c49545' is-artificial='yes'/>
                  <return type-id='48b5725f'/>
                </function-decl>
              </member-function>
            </class-decl>
          </member-type>
          <data-member access='private' layout-offset-in-bits='0'>
            <var-decl name='state_' type-id='7c4d28c6' visibility='default'/>
          </data-member>
          <member-function access='public' const='yes'>
            <function-decl name='state' mangled-name='_ZNK5tenon6detail11PromiseBase5stateEv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZNK5tenon6detail11PromiseBase5stateEv'>
              <parameter type-id='fada8ed5' is-artificial='yes'/>
              <return type-id='884d3baa'/>
            </function-decl>
          </member-function>
          <member-function access='public' const='yes'>
            <function-decl name='unhandled_exception' mangled-name='_ZNK5tenon6detail11PromiseBase19unhandled_exceptionEv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZNK5tenon6detail11PromiseBase19unhandled_exceptionEv'>
              <parameter type-id='fada8ed5' is-artificial='yes'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
          <member-function access='public' const='yes'>
            <function-decl name='final_suspend' mangled-name='_ZNK5tenon6detail11PromiseBase13final_suspendEv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZNK5tenon6detail11PromiseBase13final_suspendEv'>
              <parameter type-id='fada8ed5' is-artificial='yes'/>
              <return type-id='22ffc45a'/>
            </function-decl>
          </member-function>
          <member-function access='public' const='yes'>
            <function-decl name='initial_suspend' mangled-name='_ZNK5tenon6detail11PromiseBase15initial_suspendEv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZNK5tenon6detail11PromiseBase15initial_suspendEv'>
              <parameter type-id='fada8ed5' is-artificial='yes'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
        </class-decl>
        <class-decl name='Region' size-in-bits='448' visibility='default' id='a8f3aa64'>
          <member-type access='public'>
            <class-decl name='Signal' size-in-bits='384' is-struct='yes' visibility='default' id='55270bf4'>
              <data-member access='public' layout-offset-in-bits='0'>
                <var-decl name='region' type-id='81baac5f' visibility='default'/>
              </data-member>
              <data-member access='public' layout-offset-in-bits='64'>
                <var-decl name='offset' type-id='7a51dc7f' visibility='default'/>
              </data-member>
              <data-member access='public' layout-offset-in-bits='128'>
                <var-decl name='atomic' type-id='102e12ce' visibility='default'/>
              </data-member>
            </class-decl>
          </member-type>
          <member-type access='public'>
            <class-decl name='View' size-in-bits='320' is-struct='yes' visibility='default' id='73575671'>
              <data-member access='public' layout-offset-in-bits='64'>
                <var-decl name='offset' type-id='7a51dc7f' visibility='default'/>
              </data-member>
              <data-member access='public' layout-offset-in-bits='128'>
                <var-decl name='count' type-id='7a51dc7f' visibility='default'/>
              </data-member>
              <data-member access='public' layout-offset-in-bits='192'>
                <var-decl name='ranks' type-id='f0981eed' visibility='default'/>
              </data-member>
            </class-decl>
          </member-type>
          <data-member access='private' layout-offset-in-bits='0'>
            <var-decl name='view_' type-id='73575671' visibility='default'/>
          </data-member>
        </class-decl>
        <class-decl name='ResultState&lt;void&gt;' size-in-bits='768' visibility='default' id='147e84a6'>
          <base-class access='public' layout-offset-in-bits='0' type-id='d765ec40'/>
          <member-function access='public'>
            <function-decl name='take' mangled-name='_ZN5tenon6detail11ResultStateIvE4takeEv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZN5tenon6detail11ResultStateIvE4takeEv'>
              <parameter type-id='c95e271c' is-artificial='yes'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
        </class-decl>
        <enum-decl name='Reduction' id='4045fe90'>
          <underlying-type type-id='9cac1fee'/>
          <enumerator name='own' value='0'/>
          <enumerator name='sum' value='1'/>
          <enumerator name='product' value='2'/>
          <enumerator name='min' value='3'/>
          <enumerator name='max' value='4'/>
          <enumerator name='bit_and' value='5'/>
          <enumerator name='bit_or' value='6'/>
          <enumerator name='bit_xor' value='7'/>
          <enumerator name='logical_and' value='128'/>
          <enumerator name='logical_or' value='129'/>
          <enumerator name='logical_xor' value='130'/>
          <enumerator name='minloc' value='131'/>
          <enumerator name='maxloc' value='132'/>
          <enumerator name='absent' value='255'/>
        </enum-decl>
        <class-decl name='ElementType' size-in-bits='64' is-struct='yes' visibility='default' id='8eb180a0'>
          <member-type access='public'>
            <enum-decl name='Kind' id='712cabb7'>
              <underlying-type type-id='9cac1fee'/>
              <enumerator name='other' value='0'/>
              <enumerator name='floating_point' value='1'/>
              <enumerator name='signed_integer' value='2'/>
              <enumerator name='unsigned_integer' value='3'/>
              <enumerator name='complex' value='4'/>
              <enumerator name='boolean' value='5'/>
              <enumerator name='float16' value='6'/>
              <enumerator name='bfloat16' value='7'/>
            </enum-decl>
          </member-type>
          <data-member access='public' layout-offset-in-bits='0'>
            <var-decl name='size' type-id='8f92235e' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='32'>
            <var-decl name='kind' type-id='712cabb7' visibility='default'/>
          </data-member>
        </class-decl>
        <class-decl name='Lane' size-in-bits='256' is-struct='yes' visibility='default' id='2e217232'>
          <data-member access='public' layout-offset-in-bits='192'>
            <var-decl name='batch' type-id='7f32690a' visibility='default'/>
          </data-member>
        </class-decl>
        <class-decl name='MessageBuffer' size-in-bits='256' is-struct='yes' visibility='default' id='52b7840d'>
          <data-member access='public' layout-offset-in-bits='0'>
            <var-decl name='rank' type-id='95e97e5e' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='32'>
            <var-decl name='tag' type-id='95e97e5e' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='64'>
            <var-decl name='element' type-id='8eb180a0' visibility='default'/>
          </data-member>
        </class-decl>
        <class-decl name='ObjectRequest' size-in-bits='384' is-struct='yes' visibility='default' id='ff8c00a8'>
          <data-member access='public' layout-offset-in-bits='0'>
            <var-decl name='operation' type-id='8f92235e' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='32'>
            <var-decl name='root' type-id='95e97e5e' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='128'>
            <var-decl name='encode' type-id='82ee1785' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='256'>
            <var-decl name='decode' type-id='6afb5d25' visibility='default'/>
          </data-member>
        </class-decl>
        <class-decl name='Promise&lt;void&gt;' size-in-bits='64' is-struct='yes' visibility='default' id='d87905dd'>
          <base-class access='public' layout-offset-in-bits='0' type-id='14472f99'/>
          <member-function access='public' const='yes'>
            <function-decl name='return_void' mangled-name='_ZNK5tenon6detail7PromiseIvE11return_voidEv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZNK5tenon6detail7PromiseIvE11return_voidEv'>
              <parameter type-id='612a9abe' is-artificial='yes'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
        </class-decl>
        <class-decl name='Reducer' size-in-bits='192' is-struct='yes' visibility='default' id='68e6d114'>
          <data-member access='public' layout-offset-in-bits='0'>
            <var-decl name='reduction' type-id='4045fe90' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='32'>
            <var-decl name='runs_program_code' type-id='c894953d' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='64'>
            <var-decl name='combine' type-id='b7a6df43' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='128'>
            <var-decl name='fill_with_identity' type-id='76794904' visibility='default'/>
          </data-member>
        </class-decl>
        <class-decl name='ReleaseState' size-in-bits='8' is-struct='yes' visibility='default' id='249b5b1e'>
          <member-function access='public' const='yes'>
            <function-decl name='operator()' mangled-name='_ZNK5tenon6detail12ReleaseStateclEPNS0_11FutureStateE' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZNK5tenon6detail12ReleaseStateclEPNS0_11FutureStateE'>
              <parameter type-id='3a9e5735' is-artificial='yes'/>
              <parameter type-id='7c4d28c6'/>
              <return type-id='48b5725f'/>
            </function-decl>
          </member-function>
        </class-decl>
        <class-decl name='Request' size-in-bits='768' is-struct='yes' visibility='default' id='b336e461'>
          <data-member access='public' layout-offset-in-bits='0'>
            <var-decl name='operation' type-id='8f92235e' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='32'>
            <var-decl name='root' type-id='95e97e5e' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='64'>
            <var-decl name='element' type-id='8eb180a0' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='128'>
            <var-decl name='input' type-id='eaa32e2f' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='192'>
            <var-decl name='input_count' type-id='7a51dc7f' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='256'>
            <var-decl name='output' type-id='eaa32e2f' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='320'>
            <var-decl name='output_count' type-id='7a51dc7f' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='384'>
            <var-decl name='reducer' type-id='1daa80c5' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='448'>
            <var-decl name='function' type-id='eaa32e2f' visibility='default'/>
          </data-member>
        </class-decl>
        <class-decl name='Resumption' size-in-bits='512' is-struct='yes' visibility='default' id='d3d2c03e'>
          <base-class access='public' layout-offset-in-bits='0' type-id='ebf5d0d3'/>
          <data-member access='public' layout-offset-in-bits='384'>
            <var-decl name='pool' type-id='7c0a950f' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='448'>
            <var-decl name='awaited' type-id='7c4d28c6' visibility='default'/>
          </data-member>
        </class-decl>
        <class-decl name='RmaMode' size-in-bits='128' is-struct='yes' visibility='default' id='420c03b3'>
          <data-member access='public' layout-offset-in-bits='0'>
            <var-decl name='context' type-id='4bdfec50' visibility='default'/>
          </data-member>
          <data-member access='public' layout-offset-in-bits='64'>
            <var-decl name='waits' type-id='c894953d' visibility='default'/>
          </data-member>
        </class-decl>
        <class-decl name='TypedPromise&lt;void&gt;' size-in-bits='64' is-struct='yes' visibility='default' id='14472f99'>
          <base-class access='public' layout-offset-in-bits='0' type-id='de79be94'/>
        </class-decl>
        <class-decl name='UnequalRequest' size-in-bits='1024' is-struct='yes' visibility='default' id='88036a3e'>
          <data-member access='public' layout-offset-in-bits='0'>
            <var-decl name='buffers' type-id='b336e461' visibility='default'/>
          </data-member>
        </class-decl>
        <typedef-decl name='AnswerReader' type-id='aaadb2fe' id='618a6dde'/>
        <typedef-decl name='RmaContext' type-id='e475ab95' id='4bdfec50'/>
        <class-decl name='Awaiter&lt;tenon::Status&gt;' visibility='default' is-declaration-only='yes' id='445962a1'/>
        <class-decl name='FunctionRef&lt;void(long unsigned int, long unsigned int)&gt;' visibility='default' is-declaration-only='yes' id='acb80678'/>
      </namespace-decl>
      <namespace-decl name='base'>
        <class-decl name='TaskPool' visibility='default' is-declaration-only='yes' id='fa943807'/>
        <class-decl name='TeamState' visibility='default' is-declaration-only='yes' id='6cb04516'/>
        <class-decl name='Batch' is-struct='yes' visibility='default' is-declaration-only='yes' id='a207232c'/>
      </namespace-decl>
    </namespace-decl>
    <namespace-decl name='std'>
      <typedef-decl name='size_t' type-id='f0981eeb' id='7a51dc7f'/>
      <function-decl name='_Destroy&lt;tenon::Future&lt;void&gt;*, tenon::Future&lt;void&gt; &gt;' mangled-name='_ZSt8_DestroyIPN5tenon6FutureIvEES2_EvT_S4_RSaIT0_E' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZSt8_DestroyIPN5tenon6FutureIvEES2_EvT_S4_RSaIT0_E'>
        <parameter type-id='8e799de8' name='__first'/>
        <parameter type-id='8e799de8' name='__last'/>
        <return type-id='48b5725f'/>
      </function-decl>
      <function-decl name='operator&amp;' mangled-name='_ZStanSt12memory_orderSt23__memory_order_modifier' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZStanSt12memory_orderSt23__memory_order_modifier'>
        <return type-id='48b5725f'/>
      </function-decl>
      <function-decl name='__addressof&lt;const tenon::detail::FutureState::Phase&gt;' mangled-name='_ZSt11__addressofIKN5tenon6detail11FutureState5PhaseEEPT_RS5_' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZSt11__addressofIKN5tenon6detail11FutureState5PhaseEEPT_RS5_'>
        <parameter type-id='a84e3b76' name='__r'/>
        <return type-id='b44e4e5a'/>
      </function-decl>
      <function-decl name='__addressof&lt;tenon::Future&lt;void&gt; &gt;' mangled-name='_ZSt11__addressofIN5tenon6FutureIvEEEPT_RS3_' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZSt11__addressofIN5tenon6FutureIvEEEPT_RS3_'>
        <parameter type-id='8a79979c' name='__r'/>
        <return type-id='8e799de8'/>
      </function-decl>
      <function-decl name='move&lt;std::tuple&lt;tenon::detail::ResultState&lt;void&gt;*, tenon::detail::ReleaseState&gt;&amp;&gt;' mangled-name='_ZSt4moveIRSt5tupleIJPN5tenon6detail11ResultStateIvEENS2_12ReleaseStateEEEEONSt16remove_referenceIT_E4typeEOSA_' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZSt4moveIRSt5tupleIJPN5tenon6detail11ResultStateIvEENS2_12ReleaseStateEEEEONSt16remove_referenceIT_E4typeEOSA_'>
        <return type-id='48b5725f'/>
      </function-decl>
      <function-decl name='move&lt;std::unique_ptr&lt;tenon::detail::ResultState&lt;void&gt;, tenon::detail::ReleaseState&gt;&amp;&gt;' mangled-name='_ZSt4moveIRSt10unique_ptrIN5tenon6detail11ResultStateIvEENS2_12ReleaseStateEEEONSt16remove_referenceIT_E4typeEOS9_' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZSt4moveIRSt10unique_ptrIN5tenon6detail11ResultStateIvEENS2_12ReleaseStateEEEONSt16remove_referenceIT_E4typeEOS9_'>
        <return type-id='48b5725f'/>
      </function-decl>
      <function-decl name='move&lt;tenon::detail::ResultState&lt;void&gt;*&amp;&gt;' mangled-name='_ZSt4moveIRPN5tenon6detail11ResultStateIvEEEONSt16remove_referenceIT_E4typeEOS7_' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZSt4moveIRPN5tenon6detail11ResultStateIvEEEONSt16remove_referenceIT_E4typeEOS7_'>
        <parameter type-id='3937c04e' name='__t'/>
        <return type-id='48b5725f'/>
      </function-decl>
      <function-decl name='destroy_at&lt;tenon::Future&lt;void&gt; &gt;' mangled-name='_ZSt10destroy_atIN5tenon6FutureIvEEEvPT_' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZSt10destroy_atIN5tenon6FutureIvEEEvPT_'>
        <parameter type-id='8e799de8' name='__location'/>
        <return type-id='48b5725f'/>
      </function-decl>
      <function-decl name='_Destroy&lt;tenon::Future&lt;void&gt; &gt;' mangled-name='_ZSt8_DestroyIN5tenon6FutureIvEEEvPT_' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZSt8_DestroyIN5tenon6FutureIvEEEvPT_'>
        <parameter type-id='8e799de8' name='__pointer'/>
        <return type-id='48b5725f'/>
      </function-decl>
      <function-decl name='_Destroy&lt;tenon::Future&lt;void&gt;*&gt;' mangled-name='_ZSt8_DestroyIPN5tenon6FutureIvEEEvT_S4_' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZSt8_DestroyIPN5tenon6FutureIvEEEvT_S4_'>
        <parameter type-id='8e799de8' name='__first'/>
        <parameter type-id='8e799de8' name='__last'/>
        <return type-id='48b5725f'/>
      </function-decl>
      <function-decl name='operator==&lt;tenon::detail::ResultState&lt;void&gt;, tenon::detail::ReleaseState&gt;' mangled-name='_ZSteqIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEbRKSt10unique_ptrIT_T0_EDn' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZSteqIN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEbRKSt10unique_ptrIT_T0_EDn'>
        <return type-id='c894953d'/>
      </function-decl>
      <function-decl name='__get_helper&lt;1, tenon::detail::ReleaseState&gt;' mangled-name='_ZSt12__get_helperILm1EN5tenon6detail12ReleaseStateEJEERT0_RSt11_Tuple_implIXT_EJS3_DpT1_EE' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZSt12__get_helperILm1EN5tenon6detail12ReleaseStateEJEERT0_RSt11_Tuple_implIXT_EJS3_DpT1_EE'>
        <return type-id='ea6b1620'/>
      </function-decl>
      <function-decl name='__get_helper&lt;0, tenon::detail::ResultState&lt;void&gt;*, tenon::detail::ReleaseState&gt;' mangled-name='_ZSt12__get_helperILm0EPN5tenon6detail11ResultStateIvEEJNS1_12ReleaseStateEEERT0_RSt11_Tuple_implIXT_EJS6_DpT1_EE' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZSt12__get_helperILm0EPN5tenon6detail11ResultStateIvEEJNS1_12ReleaseStateEEERT0_RSt11_Tuple_implIXT_EJS6_DpT1_EE'>
        <return type-id='3937c04e'/>
      </function-decl>
      <function-decl name='__get_helper&lt;0, tenon::detail::ResultState&lt;void&gt;*, tenon::detail::ReleaseState&gt;' mangled-name='_ZSt12__get_helperILm0EPN5tenon6detail11ResultStateIvEEJNS1_12ReleaseStateEEERKT0_RKSt11_Tuple_implIXT_EJS6_DpT1_EE' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZSt12__get_helperILm0EPN5tenon6detail11ResultStateIvEEJNS1_12ReleaseStateEEERKT0_RKSt11_Tuple_implIXT_EJS6_DpT1_EE'>
        <return type-id='ca9011f3'/>
      </function-decl>
      <function-decl name='get&lt;0, tenon::detail::ResultState&lt;void&gt;*, tenon::detail::ReleaseState&gt;' mangled-name='_ZSt3getILm0EJPN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEERNSt13tuple_elementIXT_ESt5tupleIJDpT0_EEE4typeERSA_' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZSt3getILm0EJPN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEERNSt13tuple_elementIXT_ESt5tupleIJDpT0_EEE4typeERSA_'>
        <return type-id='48b5725f'/>
      </function-decl>
      <function-decl name='get&lt;1, tenon::detail::ResultState&lt;void&gt;*, tenon::detail::ReleaseState&gt;' mangled-name='_ZSt3getILm1EJPN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEERNSt13tuple_elementIXT_ESt5tupleIJDpT0_EEE4typeERSA_' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZSt3getILm1EJPN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEERNSt13tuple_elementIXT_ESt5tupleIJDpT0_EEE4typeERSA_'>
        <return type-id='48b5725f'/>
      </function-decl>
      <function-decl name='get&lt;0, tenon::detail::ResultState&lt;void&gt;*, tenon::detail::ReleaseState&gt;' mangled-name='_ZSt3getILm0EJPN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEERKNSt13tuple_elementIXT_ESt5tupleIJDpT0_EEE4typeERKSA_' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZSt3getILm0EJPN5tenon6detail11ResultStateIvEENS1_12ReleaseStateEEERKNSt13tuple_elementIXT_ESt5tupleIJDpT0_EEE4typeERKSA_'>
        <return type-id='48b5725f'/>
      </function-decl>
      <function-decl name='__is_constant_evaluated' mangled-name='_ZSt23__is_constant_evaluatedv' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZSt23__is_constant_evaluatedv'>
        <return type-id='c894953d'/>
      </function-decl>
    </namespace-decl>
    <namespace-decl name='__gnu_cxx'>
      <function-decl name='operator==&lt;tenon::Future&lt;void&gt;*, std::vector&lt;tenon::Future&lt;void&gt; &gt; &gt;' mangled-name='_ZN9__gnu_cxxeqIPN5tenon6FutureIvEESt6vectorIS3_SaIS3_EEEEbRKNS_17__normal_iteratorIT_T0_EESD_' visibility='default' binding='global' size-in-bits='64' elf-symbol-id='_ZN9__gnu_cxxeqIPN5tenon6FutureIvEESt6vectorIS3_SaIS3_EEEEbRKNS_17__normal_iteratorIT_T0_EESD_'>
        <return type-id='c894953d'/>
      </function-decl>
    </namespace-decl>
    <function-type size-in-bits='64' id='9b3b543e'>
      <parameter type-id='eaa32e2f'/>
      <return type-id='c894953d'/>
    </function-type>
    <function-type size-in-bits='64' id='08bcadef'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='7a51dc7f'/>
      <return type-id='1ee1d7fd'/>
    </function-type>
    <function-type size-in-bits='64' id='66d97d34'>
      <parameter type-id='884d3baa'/>
      <parameter type-id='dcba78e6'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='f1ab0d40'>
      <parameter type-id='e910f903'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='3731b2d7'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='1b6467e8'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='a3d66573'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='b3f2b26c'/>
      <return type-id='48b5725f'/>
    </function-type>
    <function-type size-in-bits='64' id='609191f2'>
      <parameter type-id='eaa32e2f'/>
      <parameter type-id='7a51dc7f'/>
      <return type-id='48b5725f'/>
    </function-type>
  </abi-instr>
</abi-corpus>
