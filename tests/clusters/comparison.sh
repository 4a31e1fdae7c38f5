#!/bin/bash
# Scripts and queries that must print the same on a real Slurm and on ours. Each command is shown with its exit code.
# shellcheck disable=SC2016 # the jobs expand these
exec 2>/dev/null
t() {
  echo "\$ $*"
  eval "$*"
  echo "[$?]"
}
until_it() { until eval "$*"; do sleep 0.2; done; }
accounted() { until_it "[ \"\$(sacct -nXP -j $1 -o state | grep -cv 'PENDING\|RUNNING')\" = $2 ]"; }

cat >show.sh <<'END'
#!/bin/bash
#SBATCH -J "first try" --cpus-per-task 2   # a remark
#SBATCH --mem=1G -t 0:90 -o %x-%3j.out --comment='a b'
env | grep -E '^(SLURM|ENVIRONMENT)' | sort
echo "arguments: $*"
srun env | grep ^SLURM | sort
END
t sbatch -W show.sh -x "'a b'"
t cat first*001.out
t sbatch -W --parsable -n 2 --mem-per-cpu=200 --wrap "'env | grep ^SLURM | sort; srun -l printenv SLURM_PROCID | sort'"
t cat slurm-2.out
t 'sbatch -W --wrap "exit 7" -J fails --mem 100'
t "sbatch -W --mem 100 --wrap 'kill -TERM \$\$'"
t 'sbatch -W -Q --mem 100 -o "o-%j-%J-%x-%u-%n-%t-%s-%A-%a-%4j-%%-%z" -e err --wrap "echo o; echo e >&2"; tail o-* err'
t "A=1 B=2 sbatch -W --mem 100 -o out --export=A,C=3 --wrap 'echo \$A,\$B,\$C'; cat out"
t "sbatch -W --mem 100 -o out --open-mode=append -i out --wrap 'head -1'; cat out"
t "mkdir sub; sbatch -W --mem 100 -D sub -o here --wrap 'basename \$PWD'; cat sub/here"
accounted 1,2,3,4,5,6,7,8 8
t sacct -j 3,4 -o jobid,jobname,partition,alloccpus,state,exitcode
t sacct -XP -j 1,2,3,4 -o JobID,JobIDRaw,JobName,State,ExitCode,Timelimit,ReqMem,NCPUS,User,Partition,NNodes,WorkDir
t sacct -nXp --name fails -o jobid%5,state%-3
t sacct -b -X -j 3
t sacct -X -j 1 -o jobname%5,state%-12

for bad in '--bogus show.sh' '-t x show.sh' '--mem 1.5G show.sh' absent.sh '--wrap true show.sh'; do t sbatch "$bad"; done
t 'echo true | sbatch'
t "printf '#!/bin/sh\\r\\n' | sbatch"
t "printf '#!/bin/sh\\n#SBATCH -J a b\\n' | sbatch"

t "sbatch --mem 100 -t 1-2 -J averyverylongname --wrap 'trap \"echo got\" USR1; echo up; while :; do sleep 9 & wait; done'"
t sbatch --mem 100 -d afterok:9 --wrap true
t sbatch --mem 100 --begin now+1hour --wrap true
until_it "grep -q up slurm-9.out && squeue | grep -q Dependency"
t "squeue -S i | sed -E 's/[0-9]:[0-9]{2}/T:TT/'"
t "squeue -S -i -o '%i|%A|%F|%K|%j|%u|%P|%t|%T|%l|%D|%C|%m|%b|%N|%R|%r|%Z|%k|%.5i|%5j|'"
t squeue -h -t R -O jobid,name:10,state:.9
t squeue -h -t pending -S i -u root -o %i
t squeue -j 3
t squeue -j 3 -t all -o "'%i %t %R'"
t squeue -j 999
t "scontrol show job 9 | grep -oE '\\b(JobId|JobName|JobState|Reason|TimeLimit|Partition|NodeList|NumCPUs|WorkDir|StdOut|StdErr)=[^ ]*'"
t scontrol show job 999
t scontrol show hostnames "'a,gpu[08-10]'"
t sinfo
t sinfo -s
t sinfo -o %P
t "sinfo -N -o '%N %c %m %G %C %t %T %D %l %a'"
t scancel -b -s USR1 9
until_it grep -q got slurm-9.out
for ids in 999 3 x '' '10 11' '-n averyverylongname'; do t scancel "$ids"; done
accounted 9,10,11 3
t sacct -XP -j 9,10,11 -o jobid,state,exitcode

t "srun --mem 100 sh -c 'echo o; echo e >&2; exit 4'"
t 'echo abc | srun --mem 100 cat'
t 'srun --mem 100 -n2 -l printenv SLURM_PROCID | sort'
t srun --mem 100 absent
t "srun --mem 100 sh -c 'kill -9 \$\$'"

t "sbatch --mem 100 -a 1-9:2%2 --wrap 'env | grep ^SLURM_ARRAY | sort; sleep 100'"
until_it "grep -q STEP slurm-17_1.out && grep -q STEP slurm-17_3.out && squeue | grep -q TaskLimit"
t cat slurm-17_3.out
t scancel 17_7
t "squeue -h -o '%i %F %K %t %r' | sort"
t "squeue -h -r -o '%i %t' | sort"
t scancel 17
