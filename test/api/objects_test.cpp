// The collectives on objects that travel through their Codec.
#include "test/api/job_test.hpp"

#include <memory>

namespace tenon::test {

/// It can only be moved, and its Codec fails on request.
struct Fragile {
    enum Fault : std::uint8_t { none, in_write, in_read, reads_too_little };

    Fault fault;
    int failing_reader;
    std::unique_ptr<int> number;
};

}  // namespace tenon::test

template <>
struct tenon::Codec<tenon::test::Fragile> {
    using Fragile = test::Fragile;

    static void write(Writer& out, const Fragile& object) {
        if (object.fault == Fragile::in_write) throw std::domain_error("cannot write");
        out.write(object.fault, object.failing_reader, *object.number);
        if (object.fault == Fragile::reads_too_little) out.write(0);
    }
    static Fragile read(Reader& in) {
        Fragile object{in.read<Fragile::Fault>(), in.read<int>(), std::make_unique<int>(in.read<int>())};
        if (object.fault == Fragile::in_read && object.failing_reader == test::JobTest::shared_runtime->world().rank())
            throw std::domain_error("cannot read");
        return object;
    }
};

namespace tenon::test {
namespace {

class Objects : public JobTest {
protected:
    /// Every third rank's is empty, and some are too long to be sent eagerly.
    static std::string text_of(int owner) {
        constexpr std::array<std::size_t, 3> lengths = {20'000, 0, 3};
        return std::string(lengths[static_cast<std::size_t>(owner % 3)], static_cast<char>('a' + owner));
    }

    [[nodiscard]] Fragile fragile(Fragile::Fault fault) const { return {fault, last, std::make_unique<int>(rank)}; }

    /// The last rank must get the Codec's own exception, and the others an Error with its message.
    template <class Action>
    void expect_failure_on_last(const char* message, Action action) const {
        if (rank == last) {
            EXPECT_EQ(thrown_by<std::domain_error>(action), message);
        } else {
            EXPECT_THAT(thrown_by<Error>(action), says("_object has failed on rank " + std::to_string(last), message));
        }
    }

    const Team team = world.split(0);
};

TEST_F(Objects, ABroadcastReplacesAnObjectOfAnyLength) {
    for (int root = 0; root < size; ++root) {
        std::string text = text_of(rank);
        team.broadcast_object(text, root);
        EXPECT_TRUE(text == text_of(root)) << root;
    }
    std::vector<std::string> words(static_cast<std::size_t>(rank), "word");
    team.broadcast_object(words, last);
    EXPECT_EQ(words, std::vector<std::string>(static_cast<std::size_t>(last), "word"));
}

TEST_F(Objects, AGatherGivesEachRanksObjectToTheRootOrToAll) {
    std::vector<std::string> all;
    all.reserve(static_cast<std::size_t>(size));
    for (int owner = 0; owner < size; ++owner) all.push_back(text_of(owner));
    EXPECT_TRUE(team.allgather_object(text_of(rank)) == all);
    EXPECT_TRUE(team.gather_object(text_of(rank), last) == (rank == last ? all : std::vector<std::string>()));
    EXPECT_EQ(*team.allgather_object(fragile(Fragile::none)).back().number, last);
    EXPECT_EQ(team.allgather_object(std::tuple<>()).size(), size) << "an object may have no bytes";
}

TEST_F(Objects, ACodecThatThrowsOnOneRankFailsTheCallOnAllAndChangesNoObject) {
    Fragile object = fragile(rank == last ? Fragile::in_write : Fragile::none);
    expect_failure_on_last("cannot write", [&] { team.broadcast_object(object, last); });
    expect_failure_on_last("cannot write", [&] { std::ignore = team.gather_object(object, 0); });
    expect_failure_on_last("cannot write", [&] { std::ignore = team.allgather_object(object); });

    object = fragile(Fragile::in_read);
    if (size > 1) expect_failure_on_last("cannot read", [&] { team.broadcast_object(object, 0); });
    expect_failure_on_last("cannot read", [&] { std::ignore = team.gather_object(object, last); });
    expect_failure_on_last("cannot read", [&] { std::ignore = team.allgather_object(object); });
    EXPECT_EQ(*object.number, rank);

    EXPECT_THAT(thrown_by<Error>([&] { std::ignore = team.gather_object(fragile(Fragile::reads_too_little), 0); }),
                says("reads less than it has written"));
    object = fragile(Fragile::none);
    team.broadcast_object(object, last);
    EXPECT_EQ(*object.number, last);
}

TEST_F(Objects, AWrongRootOrTypeOnOneRankFailsTheCallOnAll) {
    std::string text;
    std::vector<std::string> words;
    EXPECT_THAT(thrown_by<UsageError>([&] { team.broadcast_object(text, rank == last ? -1 : 0); }),
                says("rank -1 is out of range"));
    if (size == 1) return;
    EXPECT_THAT(thrown_by<UsageError>([&] { team.broadcast_object(text, rank == last ? last : 0); }),
                says("broadcast_object from rank 0", "broadcast_object from rank " + std::to_string(last)));
    EXPECT_THAT(
        thrown_by<UsageError>([&] { rank == last ? team.broadcast_object(words, 0) : team.broadcast_object(text, 0); }),
        says("the ranks disagree", "with a type whose hash is"));
    EXPECT_EQ(team.allreduce(1, sum), size);
}

}  // namespace
}  // namespace tenon::test
